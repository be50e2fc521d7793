find_package(JPEG REQUIRED)
find_package(ZLIB REQUIRED)

fovea_library(image_testing
  SOURCES files.cc
  PUBLIC fovea::image fovea::testing GTest::gmock
  PRIVATE JPEG::JPEG ZLIB::ZLIB)
