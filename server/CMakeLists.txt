add_subdirectory(pipeline)
if(NOT FOVEA_BUILD_SERVICE)
  return()
endif()

find_package(CLI11 CONFIG REQUIRED)

add_subdirectory(net)
add_subdirectory(telemetry)
add_subdirectory(rpc)
add_subdirectory(app)
