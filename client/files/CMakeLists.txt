pkg_check_modules(LIBZIP REQUIRED IMPORTED_TARGET libzip)

fovea_library(files
  SOURCES atomic_file.cc npy.cc npz.cc system.cc
  PUBLIC fovea::core protobuf::libprotobuf
  PRIVATE PkgConfig::LIBZIP)
