find_package(JPEG REQUIRED)

fovea_library(jpeg
  SOURCES decoder.cc self_test.cc
  PUBLIC fovea::opencl
  PRIVATE fovea::image JPEG::JPEG)
