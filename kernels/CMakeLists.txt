file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.cl */*.h */*.txt)
if(NOT FOVEA_WITH_SURF)
  list(FILTER files EXCLUDE REGEX "^surf/")
endif()

add_custom_command(
  OUTPUT embedded.cc
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR} "-DFILES=${files}"
          -DOUTPUT=embedded.cc -P ${PROJECT_SOURCE_DIR}/cmake/EmbedKernels.cmake
  DEPENDS ${files} ${PROJECT_SOURCE_DIR}/cmake/EmbedKernels.cmake
  COMMENT "Embedding kernels"
  VERBATIM)

fovea_library(kernels SOURCES embedded.cc)
