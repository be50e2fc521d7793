set(sources common_test.cc fast_test.cc freak_test.cc sift_reference.cc sift_test.cc)
if(FOVEA_WITH_SURF)
  list(APPEND sources surf_reference.cc surf_test.cc)
endif()
fovea_test(reference_test
  SOURCES ${sources}
  LIBRARIES fovea::device_testing fovea::freak fovea::sift
  LABELS kernels)

# Oclgrind finds the races and stray accesses that PoCL forgives. It reports them only in its
# output, and cannot run beside a sanitizer.
fovea_test(kernel_tour SOURCES kernel_tour.cc LIBRARIES fovea::device_testing LABELS kernels)
if(NOT FOVEA_SANITIZERS)
  find_program(FOVEA_OCLGRIND oclgrind)
  foreach(shape Gpu Cpu)
    add_test(NAME oclgrind_${shape}
      COMMAND ${FOVEA_OCLGRIND} --data-races --check-api --max-wgsize 256 --local-mem-size 32768
              $<TARGET_FILE:kernel_tour> --gtest_filter=*${shape}Shape --gtest_brief=1)
    set_tests_properties(oclgrind_${shape} PROPERTIES
      LABELS kernels TIMEOUT 1200
      FAIL_REGULAR_EXPRESSION "Kernel:|Oclgrind - |OCLGRIND")
  endforeach()
endif()
