find_package(OpenCL REQUIRED)

add_library(fovea_fault_layer MODULE layer.cc)
target_include_directories(fovea_fault_layer SYSTEM PRIVATE ${OpenCL_INCLUDE_DIRS})
set_target_properties(fovea_fault_layer PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib)

fovea_library(faults SOURCES faults.cc PUBLIC fovea::opencl)
target_compile_definitions(fovea_faults PRIVATE FOVEA_FAULT_LAYER="$<TARGET_FILE:fovea_fault_layer>")
add_dependencies(fovea_faults fovea_fault_layer)
