find_package(GTest CONFIG REQUIRED)

add_subdirectory(support)
add_subdirectory(unit)
add_subdirectory(reference)
add_subdirectory(bench)
if(FOVEA_BUILD_SERVICE)
  add_subdirectory(e2e)
endif()
