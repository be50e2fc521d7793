#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "fovea/image/decode.h"

namespace fovea::server {

struct Limits {
  image::Limits image;
  uint32_t max_supplied_keypoints = 1'000'000;
  uint64_t max_weighted_pixels = 1'000'000'000;
  uint32_t max_images_in_flight = 64;  // On one stream.
};

// Throws Error(kLimitExceeded) if `subject` needs more "host" or "device" memory than there is.
void RequireMemory(std::string_view subject, std::string_view kind, size_t bytes, size_t most_bytes,
                   std::string_view cure);

}  // namespace fovea::server
