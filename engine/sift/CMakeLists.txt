fovea_library(sift
  SOURCES filters.cc layout.cc patches.cc scale_space.cc schedule.cc sift.cc work.cc
  PUBLIC fovea::common)
