fovea_library(extract
  SOURCES extractor.cc registry.cc self_test.cc
  PUBLIC fovea::core fovea::opencl
  PRIVATE fovea::common fovea::sift)
