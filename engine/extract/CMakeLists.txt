fovea_library(extract
  SOURCES extractor.cc memory.cc registry.cc self_test.cc work.cc
  PUBLIC fovea::core fovea::opencl
  PRIVATE fovea::common fovea::freak fovea::sift)
if(FOVEA_WITH_SURF)
  target_link_libraries(fovea_extract PRIVATE fovea::surf)
  set_source_files_properties(registry.cc PROPERTIES COMPILE_DEFINITIONS FOVEA_WITH_SURF)
endif()
