fovea_test(image_test
  SOURCES jpeg_test.cc levels_test.cc png_test.cc raw_test.cc staging_test.cc tiff_test.cc
  LIBRARIES fovea::image_testing)
