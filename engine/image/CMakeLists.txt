find_package(JPEG REQUIRED)
pkg_check_modules(FOVEA_CODECS REQUIRED IMPORTED_TARGET
  dav1d>=1.0 libde265>=1.0.9 libjxl>=0.7 libopenjp2>=2.5 libtiff-4>=4.5 libwebp libwebpdemux spng)

fovea_library(image
  SOURCES camera_raw.cc canvas.cc child_process.cc decode.cc formats.cc gaps.cc levels.cc
          orientation.cc planes.cc reader.cc
          av1.cc bmp.cc heif.cc heif_file.cc heif_transform.cc hevc.cc jpeg.cc jpeg2000.cc
          jpeg2000_codestream.cc jpeg_staging.cc jpeg_unstuffing.cc jpeg_xl.cc jpeg_xl_header.cc
          png.cc pnm.cc raw.cc tiff.cc tiff_file.cc tiff_samples.cc webp.cc
  PUBLIC fovea::core
  PRIVATE fovea::kernels JPEG::JPEG PkgConfig::FOVEA_CODECS)

pkg_check_modules(LIBJXL REQUIRED IMPORTED_TARGET libjxl)
add_executable(fovea-jpegxl jpeg_xl_main.cc)
# It limits its address space, of which a sanitizer takes terabytes.
set_target_properties(fovea-jpegxl PROPERTIES LINK_LIBRARIES PkgConfig::LIBJXL)
target_compile_options(fovea-jpegxl PRIVATE -fno-sanitize=all)
target_link_options(fovea-jpegxl PRIVATE -fno-sanitize=all)
add_dependencies(fovea_image fovea-jpegxl)
