find_package(CLI11 REQUIRED)

fovea_library(cli
  SOURCES
    command_line.cc console.cc devices.cc extract.cc inputs.cc interruption.cc load.cc
    option_flags.cc session.cc
    formats.cc mask_folder.cc turns.cc
  PUBLIC fovea::client fovea::export
  PRIVATE fovea::image fovea::load fovea::opencl CLI11::CLI11 Threads::Threads)

add_executable(fovea main.cc)
target_link_libraries(fovea PRIVATE fovea::cli)
add_dependencies(fovea fovea-server) # It starts one.
