find_package(SQLite3 REQUIRED)
pkg_check_modules(LIBEXIF REQUIRED IMPORTED_TARGET libexif)
pkg_check_modules(WEBPDEMUX REQUIRED IMPORTED_TARGET libwebpdemux)
# Debian's shared HDF5 loads curl and what that needs, 14 MB, at every start of the program.
set(HDF5_USE_STATIC_LIBRARIES ON CACHE BOOL "Link HDF5 statically")
find_package(HDF5 REQUIRED COMPONENTS C)

fovea_library(export
  SOURCES
    cameras.cc colmap.cc colmap_schema.cc conventions.cc exif.cc exif_block.cc file_per_image.cc
    folders.cc framing.cc hdf5_file.cc hloc.cc opensfm.cc sqlite.cc stored_kind.cc
  PUBLIC fovea::client fovea::files
  PRIVATE
    fovea::image SQLite::SQLite3 PkgConfig::LIBEXIF PkgConfig::WEBPDEMUX ${HDF5_C_LIBRARIES})
target_include_directories(fovea_export SYSTEM PRIVATE ${HDF5_C_INCLUDE_DIRS})
target_link_options(fovea_export INTERFACE LINKER:--as-needed)
