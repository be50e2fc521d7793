find_package(CLI11 REQUIRED)

add_executable(fovea-bench engine_bench.cc)
target_link_libraries(fovea-bench PRIVATE fovea::extract fovea::image CLI11::CLI11 spdlog::spdlog)

add_executable(fovea-match-bench match_bench.cc)
target_link_libraries(fovea-match-bench PRIVATE fovea::match spdlog::spdlog)
