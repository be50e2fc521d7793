# `cpack` makes two Debian packages, one of each component in Install.cmake.

set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_CONTACT "The fovea maintainers")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)

set(CPACK_DEBIAN_PROGRAMS_PACKAGE_NAME fovea)
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_SECTION graphics)
set(CPACK_DEBIAN_PROGRAMS_DESCRIPTION
  "fovea-server computes the keypoints and descriptors of images on a GPU or\n\
a CPU, and the fovea program calls it.")
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_DEPENDS "pocl-opencl-icd | opencl-icd")

set(CPACK_DEBIAN_LIBRARIES_PACKAGE_NAME libfovea-dev)
set(CPACK_DEBIAN_LIBRARIES_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_LIBRARIES_DESCRIPTION
  "The C++ client and the engine as static libraries, with their headers and\n\
CMake files.")
# What fovea-config.cmake looks for.
string(JOIN ", " CPACK_DEBIAN_LIBRARIES_PACKAGE_DEPENDS
  libdav1d-dev libde265-dev libfmt-dev libgrpc++-dev libjpeg62-turbo-dev libjxl-dev libopenjp2-7-dev
  libprotobuf-dev libspdlog-dev libspng-dev libssl-dev libtiff-dev libwebp-dev libzip-dev
  ocl-icd-opencl-dev pkgconf)
set(CPACK_DEBIAN_LIBRARIES_PACKAGE_RECOMMENDS "fovea (= ${PROJECT_VERSION})")

include(CPack)
