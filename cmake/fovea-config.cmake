# find_package(fovea [COMPONENTS client engine])
#
#   client  fovea::client
#   engine  fovea::extract, fovea::match and fovea::image, which need no gRPC
#
# Without COMPONENTS it loads all that are installed. The libraries are static, so each component
# looks for the libraries that it was built on.

include(CMakeFindDependencyMacro)

macro(_fovea_find_modules target)
  find_dependency(PkgConfig)
  pkg_check_modules(${target} QUIET IMPORTED_TARGET ${ARGN})
  if(NOT ${target}_FOUND)
    set(fovea_FOUND FALSE)
    set(fovea_NOT_FOUND_MESSAGE "pkg-config does not find all of: ${ARGN}")
    return()
  endif()
endmacro()

foreach(_fovea_part client engine)
  set(fovea_${_fovea_part}_FOUND FALSE)
  if(EXISTS ${CMAKE_CURRENT_LIST_DIR}/fovea-${_fovea_part}.cmake
     AND (NOT fovea_FIND_COMPONENTS OR _fovea_part IN_LIST fovea_FIND_COMPONENTS))
    set(fovea_${_fovea_part}_FOUND TRUE)
  endif()
endforeach()
foreach(_fovea_part IN LISTS fovea_FIND_COMPONENTS)
  if(fovea_FIND_REQUIRED_${_fovea_part} AND NOT fovea_${_fovea_part}_FOUND)
    set(fovea_FOUND FALSE)
    set(fovea_NOT_FOUND_MESSAGE "This installation has no component \"${_fovea_part}\".")
    return()
  endif()
endforeach()

find_dependency(fmt)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/fovea-core.cmake)

if(fovea_client_FOUND)
  find_dependency(OpenSSL)
  find_dependency(Protobuf)
  _fovea_find_modules(GRPC grpc++)
  _fovea_find_modules(LIBZIP libzip)
  include(${CMAKE_CURRENT_LIST_DIR}/fovea-client.cmake)
endif()

if(fovea_engine_FOUND)
  find_dependency(JPEG)
  find_dependency(OpenCL)
  find_dependency(spdlog)
  _fovea_find_modules(FOVEA_CODECS
    dav1d libde265 libjxl libopenjp2 libtiff-4 libwebp libwebpdemux spng)
  include(${CMAKE_CURRENT_LIST_DIR}/fovea-engine.cmake)
endif()
