fovea_library(device_testing
  SOURCES devices.cc
  PUBLIC fovea::extract fovea::testing GTest::gmock)
