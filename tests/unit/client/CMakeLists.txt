add_subdirectory(support)

fovea_test(client_test
  SOURCES cli_test.cc feature_file_test.cc batch_tracker_test.cc load_test.cc set_plan_test.cc
          reorder_buffer_test.cc wire_test.cc
  LIBRARIES fovea::cli fovea::client_testing fovea::load)

fovea_test(huge_feature_file_test
  SOURCES huge_feature_file_test.cc LIBRARIES fovea::client_testing LABELS slow)
