// Recognising a file and reading its header and orientation, in every format.

#include "image_checks.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  fovea::fuzz::CheckProbe(std::as_bytes(std::span(data, size)));
  return 0;
}
