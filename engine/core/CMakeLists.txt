fovea_library(core
  SOURCES
    descriptor_kind.cc geometry.cc host_memory.cc input.cc matches.cc option.cc options.cc
    staged_jpeg.cc version.cc
  PUBLIC fmt::fmt)
set_source_files_properties(version.cc PROPERTIES COMPILE_DEFINITIONS FOVEA_VERSION="${PROJECT_VERSION}")
