fovea_test(engine_test
  SOURCES extractor_test.cc opencl_test.cc options_test.cc
  LIBRARIES fovea::device_testing)
