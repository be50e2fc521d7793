fovea_library(pairing
  SOURCES list_file.cc name_order.cc pair_list.cc pairing.cc similar.cc vocabulary.cc
  PUBLIC fovea::client
  PRIVATE fovea::files)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set_source_files_properties(similar.cc PROPERTIES COMPILE_OPTIONS -mpopcnt)
endif()
