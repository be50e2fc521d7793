find_package(JPEG REQUIRED)
pkg_check_modules(FOVEA_PICTURE REQUIRED IMPORTED_TARGET libagg spng)

fovea_library(picture
  SOURCES backdrop.cc draw.cc encode.cc painter.cc
  PUBLIC fovea::core fovea::image
  PRIVATE JPEG::JPEG PkgConfig::FOVEA_PICTURE)
