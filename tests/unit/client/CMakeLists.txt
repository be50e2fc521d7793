find_package(nlohmann_json REQUIRED)

add_subdirectory(support)

fovea_test(client_test
  SOURCES batch_tracker_test.cc cli_test.cc feature_file_test.cc load_test.cc
          pair_tracker_test.cc reorder_buffer_test.cc retry_test.cc set_plan_test.cc wire_test.cc
  LIBRARIES fovea::cli fovea::client_testing fovea::load nlohmann_json::nlohmann_json)
set_source_files_properties(set_plan_test.cc PROPERTIES
  COMPILE_DEFINITIONS SET_PLANS="${PROJECT_SOURCE_DIR}/tests/set_plans.json")

fovea_test(huge_feature_file_test
  SOURCES huge_feature_file_test.cc LIBRARIES fovea::client_testing LABELS slow)

fovea_test(pairing_test
  SOURCES pairing_test.cc similar_test.cc LIBRARIES fovea::client_testing fovea::pairing)
