set(sources common_test.cc fast_test.cc freak_test.cc patch_reference.cc patch_test.cc
            sift_reference.cc sift_test.cc)
if(FOVEA_WITH_SURF)
  list(APPEND sources surf_reference.cc surf_test.cc)
endif()
fovea_test(reference_test
  SOURCES ${sources}
  LIBRARIES fovea::device_testing fovea::freak fovea::sift
  LABELS kernels)

fovea_test(match_test
  SOURCES match_reference.cc match_test.cc
  LIBRARIES fovea::device_testing fovea::match
  LABELS kernels)

# Oclgrind finds the races and stray accesses that PoCL forgives. It reports them only in its
# output, and cannot run beside a sanitizer.
fovea_test(kernel_tour
  SOURCES kernel_tour.cc match_reference.cc
  LIBRARIES fovea::device_testing fovea::match
  LABELS kernels)
if(NOT FOVEA_SANITIZERS)
  find_program(FOVEA_OCLGRIND oclgrind)
  function(oclgrind_test name filter labels)
    add_test(NAME oclgrind_${name}
      COMMAND ${FOVEA_OCLGRIND} --data-races --check-api --max-wgsize 256 --local-mem-size 32768
              $<TARGET_FILE:kernel_tour> --gtest_filter=${filter} --gtest_brief=1)
    set_tests_properties(oclgrind_${name} PROPERTIES
      LABELS "${labels}" TIMEOUT 1800 FAIL_REGULAR_EXPRESSION "Kernel:|Oclgrind - |OCLGRIND")
  endfunction()
  oclgrind_test(gpu_shape "*GpuShape-*Bands*" kernels)
  oclgrind_test(cpu_shape "*CpuShape" kernels)
  oclgrind_test(gpu_shape_in_bands "*Bands*GpuShape" "kernels;slow")
endif()
