# fovea_library(NAME SOURCES ... [PUBLIC ...] [PRIVATE ...])
#
# Makes the current folder the library fovea::NAME, whose headers are included as "fovea/NAME/x.h".
# Only targets that link it can see those headers, so a dependency that points the wrong way does
# not compile.
function(fovea_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  set(include_root ${PROJECT_BINARY_DIR}/include/${name})
  file(MAKE_DIRECTORY ${include_root}/fovea)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${include_root}/fovea/${name} SYMBOLIC)

  add_library(fovea_${name} STATIC ${ARG_SOURCES})
  add_library(fovea::${name} ALIAS fovea_${name})
  target_include_directories(fovea_${name} PUBLIC $<BUILD_INTERFACE:${include_root}>)
  target_link_libraries(fovea_${name} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
endfunction()

# fovea_test(NAME SOURCES ... LIBRARIES ... [LABELS ...] [ENVIRONMENT VAR=value ...])
#
# A GoogleTest program, run by CTest as one test: opening an OpenCL device is too slow to repeat in
# a process for each case.
function(fovea_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBRARIES;LABELS;ENVIRONMENT" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE ${ARG_LIBRARIES} GTest::gmock_main)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES
    LABELS "${ARG_LABELS}" TIMEOUT 1200 ENVIRONMENT "POCL_SIGFPE_HANDLER=0;${ARG_ENVIRONMENT}")
endfunction()
