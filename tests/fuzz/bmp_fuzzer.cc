// Whole BMP files.

#include "image_checks.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  return fovea::fuzz::CheckDecode(std::as_bytes(std::span(data, size)), "BM");
}
