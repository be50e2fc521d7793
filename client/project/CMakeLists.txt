find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(XXHASH REQUIRED libxxhash) # Only its header is used.

fovea_library(project
  SOURCES
    collection.cc colmap.cc colmap_lens.cc connections.cc files.cc hloc.cc lens.cc match_part.cc
    npz.cc opensfm.cc pair_set.cc pickle.cc project.cc wide_angles.cc writer.cc
  PUBLIC fovea::client fovea::export fovea::pairing
  PRIVATE nlohmann_json::nlohmann_json Threads::Threads ZLIB::ZLIB)
target_include_directories(fovea_project SYSTEM PRIVATE ${XXHASH_INCLUDE_DIRS})
