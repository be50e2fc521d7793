find_package(CLI11 REQUIRED)

add_executable(fovea-bench engine_bench.cc)
target_link_libraries(fovea-bench PRIVATE fovea::extract fovea::image CLI11::CLI11 spdlog::spdlog)

add_executable(fovea-match-bench match_bench.cc)
target_link_libraries(fovea-match-bench PRIVATE fovea::match spdlog::spdlog)

add_executable(fovea-verify-bench verify_bench.cc)
target_link_libraries(fovea-verify-bench PRIVATE verify_scene spdlog::spdlog)

if(FOVEA_BUILD_SERVICE)
  add_executable(fovea-match-service-bench match_service_bench.cc)
  target_link_libraries(fovea-match-service-bench PRIVATE fovea::client fmt::fmt)

  add_executable(fovea-pairing-bench pairing_bench.cc)
  target_link_libraries(fovea-pairing-bench PRIVATE fovea::pairing fmt::fmt)
endif()
