find_package(nlohmann_json REQUIRED)
pkg_check_modules(XXHASH REQUIRED libxxhash) # Only its header is used.

fovea_library(load
  SOURCES
    answer.cc chart.cc driver.cc histogram.cc html_report.cc json_report.cc link.cc
    payload.cc recorder.cc sweep.cc text_report.cc
  PUBLIC fovea::client
  PRIVATE fovea::stubs nlohmann_json::nlohmann_json Threads::Threads)
target_include_directories(fovea_load SYSTEM PRIVATE ${XXHASH_INCLUDE_DIRS})
