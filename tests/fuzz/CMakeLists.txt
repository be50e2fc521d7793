# fovea_fuzzer(NAME LIBRARY...)
#
# NAME_fuzzer.cc as a libFuzzer target, which scripts/fuzz runs. Beside it may lie NAME.dict, and
# NAME_seeds.py, which fills the folder that it is given. Without the `fuzz` preset the file is only
# compiled, so that it is kept working and linted.
function(fovea_fuzzer name)
  if(FOVEA_SANITIZERS MATCHES fuzzer)
    add_executable(${name}_fuzzer ${name}_fuzzer.cc)
    target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name}_fuzzer OBJECT ${name}_fuzzer.cc)
  endif()
  target_link_libraries(${name}_fuzzer PRIVATE ${ARGN})
endfunction()

fovea_fuzzer(bmp fovea::image)
fovea_fuzzer(image fovea::image)
fovea_fuzzer(jpeg_staging fovea::image fovea::kernels)
fovea_fuzzer(pnm fovea::image)
fovea_fuzzer(chunk_sequence fovea::pipeline)
fovea_fuzzer(set_sequence fovea::pipeline)
fovea_fuzzer(image_header fovea::image)
if(FOVEA_BUILD_SERVICE)
  pkg_check_modules(LIBZIP REQUIRED IMPORTED_TARGET libzip)
  fovea_fuzzer(exif fovea::export)
  fovea_fuzzer(pickle fovea::project)
  fovea_fuzzer(npz fovea::client PkgConfig::LIBZIP)
endif()
