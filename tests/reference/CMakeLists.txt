set(sources common_test.cc fast_test.cc freak_test.cc orb_test.cc patch_reference.cc
            patch_test.cc sift_reference.cc sift_test.cc)
if(FOVEA_WITH_SURF)
  list(APPEND sources surf_reference.cc surf_test.cc)
endif()
fovea_test(reference_test
  SOURCES ${sources}
  LIBRARIES fovea::device_testing fovea::freak fovea::orb fovea::sift
  LABELS kernels)

add_executable(write_known_answers write_known_answers.cc)
target_link_libraries(write_known_answers PRIVATE fovea::extract)
set_target_properties(write_known_answers PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

fovea_test(match_test
  SOURCES match_reference.cc match_test.cc
  LIBRARIES fovea::device_testing fovea::match
  LABELS kernels)

add_library(verify_scene OBJECT verify_reference.cc verify_scene.cc)
target_link_libraries(verify_scene PUBLIC fovea::verify)
target_include_directories(verify_scene INTERFACE .)
fovea_test(verify_test
  SOURCES verify_test.cc
  LIBRARIES fovea::device_testing verify_scene
  LABELS kernels)

add_library(jpeg_comparison OBJECT jpeg_comparison.cc)
target_link_libraries(jpeg_comparison PUBLIC fovea::image fovea::jpeg)
fovea_test(jpeg_test
  SOURCES jpeg_test.cc
  LIBRARIES fovea::device_testing fovea::image_testing jpeg_comparison
  LABELS kernels
  ENVIRONMENT GTEST_FILTER=-*Thousands*)
add_test(NAME jpeg_test_thousands COMMAND jpeg_test --gtest_filter=*Thousands*)
set_tests_properties(jpeg_test_thousands PROPERTIES LABELS "kernels;slow" TIMEOUT 1800)
add_executable(check_jpegs check_jpegs.cc)
target_link_libraries(check_jpegs PRIVATE jpeg_comparison)
set_target_properties(check_jpegs PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

# Oclgrind finds the races and stray accesses that PoCL forgives. It reports them only in its
# output, and cannot run beside a sanitizer.
fovea_test(kernel_tour
  SOURCES kernel_tour.cc match_reference.cc
  LIBRARIES fovea::device_testing fovea::match
  LABELS kernels)
if(NOT FOVEA_SANITIZERS)
  find_program(FOVEA_OCLGRIND oclgrind)
  function(oclgrind_test name program filter labels)
    add_test(NAME oclgrind_${name}
      COMMAND ${FOVEA_OCLGRIND} --data-races --check-api --max-wgsize 256 --local-mem-size 32768
              ${ARGN} $<TARGET_FILE:${program}> --gtest_filter=${filter} --gtest_brief=1)
    set_tests_properties(oclgrind_${name} PROPERTIES
      LABELS "${labels}" TIMEOUT 1800 FAIL_REGULAR_EXPRESSION "Kernel:|Oclgrind - |OCLGRIND")
  endfunction()
  oclgrind_test(gpu_shape kernel_tour "*GpuShape-*Bands*" kernels)
  oclgrind_test(cpu_shape kernel_tour "*CpuShape" kernels)
  oclgrind_test(gpu_shape_in_bands kernel_tour "*Bands*GpuShape" "kernels;slow")
  oclgrind_test(jpeg jpeg_test "*Tour*" kernels)
  # It cannot run what inlining makes of a function that returns a struct which stays in memory.
  oclgrind_test(verify verify_test "*Tour*" kernels --build-options -Dalways_inline=noinline)
endif()
