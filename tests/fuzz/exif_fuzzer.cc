// Finding and reading the EXIF tags of a file, in every format. Nothing may throw.

#include <cstddef>
#include <cstdint>
#include <cstdlib>

#include "fovea/export/exif.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto exif = fovea::exports::ReadExif({reinterpret_cast<const char*>(data), size});
  const bool is_usable =
      exif.focal_mm >= 0 && exif.focal_35mm_equivalent >= 0 && exif.sensor_pixels_per_mm >= 0;
  if (!is_usable) std::abort();
  return 0;
}
