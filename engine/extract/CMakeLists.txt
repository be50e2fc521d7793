list(TRANSFORM algorithms PREPEND fovea::)
fovea_library(extract
  SOURCES extractor.cc known_answer.cc memory.cc octaves.cc registry.cc self_test.cc work.cc
  PUBLIC fovea::core fovea::opencl
  PRIVATE fovea::common ${algorithms})
if(FOVEA_WITH_SURF)
  set_source_files_properties(registry.cc PROPERTIES COMPILE_DEFINITIONS FOVEA_WITH_SURF)
endif()
