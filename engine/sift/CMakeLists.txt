fovea_library(sift
  SOURCES filters.cc layout.cc patches.cc scale_space.cc schedule.cc sift.cc
  PUBLIC fovea::common)
