find_package(JPEG REQUIRED)
find_package(ZLIB REQUIRED)

fovea_test(image_test
  SOURCES files.cc jpeg_test.cc levels_test.cc png_test.cc raw_test.cc tiff_test.cc
  LIBRARIES fovea::image fovea::testing JPEG::JPEG ZLIB::ZLIB)
