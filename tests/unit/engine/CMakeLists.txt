fovea_test(engine_test
  SOURCES control_test.cc extractor_test.cc known_answer_test.cc octaves_test.cc opencl_test.cc
          options_test.cc together_test.cc selection_test.cc
  LIBRARIES fovea::common fovea::device_testing)
