fovea_library(sift SOURCES plan.cc scale_space.cc sift.cc PUBLIC fovea::common)
