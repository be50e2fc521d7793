# The example in the manual, built from the page itself.
set(manual ${PROJECT_SOURCE_DIR}/docs/cpp-client.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${manual})
file(READ ${manual} text)
string(REGEX MATCH "```cpp\n([^`]*)```" block "${text}")
file(CONFIGURE OUTPUT manual_example.cc CONTENT "@CMAKE_MATCH_1@" @ONLY)
add_executable(manual_example ${CMAKE_CURRENT_BINARY_DIR}/manual_example.cc)
target_link_libraries(manual_example PRIVATE fovea::client)
set_target_properties(manual_example PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

fovea_test(client_e2e_test
  SOURCES match_test.cc real_server_test.cc scripted_server_test.cc verify_test.cc
  LIBRARIES fovea::client_testing fovea::stubs fovea::testing)
target_compile_definitions(client_e2e_test PRIVATE FOVEA_SERVER="$<TARGET_FILE:fovea-server>")
add_dependencies(client_e2e_test fovea-server)
