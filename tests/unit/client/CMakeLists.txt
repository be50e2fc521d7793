add_subdirectory(support)

fovea_test(client_test
  SOURCES batch_tracker_test.cc cli_test.cc feature_file_test.cc load_test.cc
          reorder_buffer_test.cc retry_test.cc set_plan_test.cc wire_test.cc
  LIBRARIES fovea::cli fovea::client_testing fovea::load)

fovea_test(huge_feature_file_test
  SOURCES huge_feature_file_test.cc LIBRARIES fovea::client_testing LABELS slow)
