find_package(JPEG REQUIRED)
pkg_check_modules(CODECS REQUIRED IMPORTED_TARGET spng)

fovea_library(image
  SOURCES canvas.cc decode.cc formats.cc jpeg.cc levels.cc orientation.cc png.cc raw.cc reader.cc
  PUBLIC fovea::core
  PRIVATE JPEG::JPEG PkgConfig::CODECS)
