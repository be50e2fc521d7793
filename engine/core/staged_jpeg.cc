#include "fovea/core/staged_jpeg.h"

#include <array>

namespace fovea {

std::string_view NameOf(JpegDecline decline) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"coding", "colour", "tables", "long_scan", "stretch_contrast", "damaged", "unsynchronised",
       "out_of_range", "faint", "self_test"});
  static_assert(kNames.size() == static_cast<size_t>(JpegDecline::kSelfTest) + 1);
  return kNames.at(static_cast<size_t>(decline));
}

}  // namespace fovea
