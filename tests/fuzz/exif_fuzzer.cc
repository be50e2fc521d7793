// Finding and reading the EXIF tags of a file, in every format, and making a camera of them.
// Nothing may throw.

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "fovea/export/cameras.h"
#include "fovea/export/exif.h"
#include "fovea/export/framing.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace exports = fovea::exports;
  const std::string_view file(reinterpret_cast<const char*>(data), size);
  const exports::Exif exif = exports::ReadExif(file);
  const double focal_px = exports::FirstIntrinsics({}, {640, 480}, exif).parameters[0];
  if (std::isnan(focal_px) || focal_px < 50 || focal_px > 1e5) std::abort();
  if (exif.position && !(std::abs((*exif.position)[0]) <= 90)) std::abort();
  exports::Gravity(file, exif);
  return 0;
}
