find_package(JPEG REQUIRED)
pkg_check_modules(FOVEA_CODECS REQUIRED IMPORTED_TARGET libheif libtiff-4>=4.5 libwebp libwebpdemux spng)

fovea_library(image
  SOURCES canvas.cc decode.cc formats.cc levels.cc orientation.cc reader.cc
          bmp.cc heic.cc heif_transform.cc jpeg.cc jpeg_staging.cc jpeg_unstuffing.cc png.cc pnm.cc
          raw.cc tiff.cc tiff_file.cc webp.cc
  PUBLIC fovea::core
  PRIVATE fovea::kernels JPEG::JPEG PkgConfig::FOVEA_CODECS)
