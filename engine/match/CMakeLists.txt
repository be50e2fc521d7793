fovea_library(match
  SOURCES matcher.cc search.cc self_test.cc set_cache.cc
  PUBLIC fovea::core fovea::opencl
  PRIVATE fovea::kernels)
