# What `cmake --install` copies, in two components: `programs`, and `libraries` for
# find_package(fovea).

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/fovea)

# install_libraries(PART NAME...): exports each fovea_NAME as fovea::NAME, in fovea-PART.cmake.
function(install_libraries part)
  foreach(name IN LISTS ARGN)
    set_target_properties(fovea_${name} PROPERTIES EXPORT_NAME ${name})
    target_compile_features(fovea_${name} INTERFACE cxx_std_20)
    install(TARGETS fovea_${name} EXPORT fovea-${part} COMPONENT libraries
            INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  endforeach()
  install(EXPORT fovea-${part} NAMESPACE fovea:: DESTINATION ${package_folder} COMPONENT libraries)
endfunction()

# install_headers(NAME FOLDER FILE...): these become "fovea/NAME/FILE".
function(install_headers name folder)
  list(TRANSFORM ARGN PREPEND ${folder}/)
  install(FILES ${ARGN} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/fovea/${name} COMPONENT libraries)
endfunction()

install_libraries(core core)
install_headers(core engine/core
  error.h features.h geometry.h host_memory.h image.h input.h matches.h option.h options.h
  staged_jpeg.h version.h)

# The libraries are static, so those that the public ones use inside are installed too.
install_libraries(engine
  extract image match opencl verify common fast jpeg kernels ${FOVEA_ALGORITHMS})
install_headers(extract engine/extract extractor.h)
install_headers(image engine/image decode.h)
install_headers(match engine/match matcher.h)
install_headers(opencl engine/opencl device.h discovery.h profile.h tuning.h)
install_headers(verify engine/verify verifier.h)
install(TARGETS fovea-jpegxl COMPONENT programs)

if(FOVEA_BUILD_SERVICE)
  install_libraries(client client convert files messages stubs)
  install(DIRECTORY client/cpp/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/fovea/client
          COMPONENT libraries FILES_MATCHING PATTERN *.h PATTERN internal EXCLUDE)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/proto/fovea/v1 DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/fovea
          COMPONENT libraries FILES_MATCHING PATTERN *.pb.h PATTERN *.grpc.pb.h EXCLUDE)

  install(TARGETS fovea fovea-server COMPONENT programs)
  install(FILES packaging/fovea-server.service DESTINATION lib/systemd/system COMPONENT programs)
  install(DIRECTORY proto/fovea DESTINATION ${CMAKE_INSTALL_DATADIR}/fovea/proto COMPONENT programs)
  install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR} COMPONENT programs)
  install(FILES CHANGELOG.md README.md TYPE DOC COMPONENT programs)
  if(EXISTS /usr/share/doc/libcli11-dev/copyright) # They are taken from Debian's packages.
    install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND
                    [[${PROJECT_SOURCE_DIR}/scripts/licences]] [[${PROJECT_BINARY_DIR}/licences]])"
            COMPONENT programs)
    install(DIRECTORY ${PROJECT_BINARY_DIR}/licences TYPE DOC COMPONENT programs)
  endif()
endif()

# A program that builds against one release builds against every later one.
write_basic_package_version_file(fovea-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/fovea-config.cmake ${PROJECT_BINARY_DIR}/fovea-config-version.cmake
        DESTINATION ${package_folder} COMPONENT libraries)
