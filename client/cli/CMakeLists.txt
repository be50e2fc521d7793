find_package(CLI11 REQUIRED)

fovea_library(cli
  SOURCES
    command_line.cc console.cc devices.cc draw.cc extract.cc formats.cc image_with_features.cc
    inputs.cc interruption.cc load.cc mask_folder.cc match.cc match_all.cc match_file.cc
    match_summary.cc named_files.cc option_flags.cc pair_choice.cc reorder_buffer.cc session.cc
  PUBLIC fovea::client fovea::export fovea::project
  PRIVATE fovea::convert fovea::image fovea::load fovea::opencl fovea::pairing fovea::picture CLI11::CLI11
          Threads::Threads)

add_executable(fovea main.cc)
target_link_libraries(fovea PRIVATE fovea::cli)
add_dependencies(fovea fovea-server) # It starts one.
