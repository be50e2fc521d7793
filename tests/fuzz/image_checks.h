// What must hold for any bytes that are taken for an image file.
#pragma once

#include <cstdlib>
#include <optional>
#include <span>

#include "fovea/core/error.h"
#include "fovea/image/decode.h"

namespace fovea::fuzz {

// Small, so that no input takes long.
inline constexpr image::Limits kLimits{.max_pixels = 1 << 16};

inline void Require(bool condition) {
  if (!condition) std::abort();
}

// Refusal is an Error that blames the file. A header that is accepted is within the limits.
inline std::optional<image::Header> CheckProbe(std::span<const std::byte> file) {
  try {
    const image::Header header = image::Probe({file}, {}, kLimits);
    Require(header.size.width > 0 && header.size.height > 0);
    Require(header.size.pixels() <= kLimits.max_pixels);
    Require(header.decode_bytes >= header.size.pixels());
    Require(header.exif_orientation >= 1 && header.exif_orientation <= 8);
    return header;
  } catch (const Error& error) {
    Require(error.reason() == Reason::kInvalidImage || error.reason() == Reason::kLimitExceeded ||
            error.reason() == Reason::kUnsupportedFormat);
    return std::nullopt;
  }
}

}  // namespace fovea::fuzz
