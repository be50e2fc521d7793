// What must hold for any bytes that are taken for an image file.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <span>

#include "fovea/core/error.h"
#include "fovea/image/colour.h"
#include "fovea/image/decode.h"

namespace fovea::fuzz {

// Small, so that no input takes long.
inline constexpr image::Limits kLimits{.max_pixels = 1 << 13};

inline void Require(bool condition) {
  if (!condition) std::abort();
}

inline bool BlamesTheFile(const Error& error) {
  return error.reason() == Reason::kInvalidImage || error.reason() == Reason::kLimitExceeded ||
         error.reason() == Reason::kUnsupportedFormat;
}

// A header that is accepted is within the limits.
inline std::optional<image::Header> CheckProbe(std::span<const std::byte> file) {
  try {
    const image::Header header = image::Probe({file}, {}, kLimits);
    Require(header.size.width > 0 && header.size.height > 0);
    Require(header.size.pixels() <= kLimits.max_pixels);
    Require(header.decode_bytes >= header.size.pixels());
    Require(header.exif_orientation >= 1 && header.exif_orientation <= 8);
    return header;
  } catch (const Error& error) {
    Require(BlamesTheFile(error));
    return std::nullopt;
  }
}

// Decodes a file if it starts with `signature`. Returns what libFuzzer wants: -1 to forget it.
inline int CheckDecode(std::span<const std::byte> file, std::string_view signature = {}) {
  if (!std::ranges::equal(file.first(std::min(file.size(), signature.size())),
                          std::as_bytes(std::span(signature))))
    return -1;
  const std::optional<image::Header> header = CheckProbe(file);
  if (!header) return 0;
  try {
    const DecodeOptions options{.stretch_contrast = file.size() % 2 == 0};
    const image::Decoded decoded = image::Decode({file}, options, kLimits, AllocateOnHeap);
    const GreyImage& image = decoded.image;
    Require(!decoded.mask || (header->may_have_gaps && decoded.mask->size == header->size));
    Require(image.size == header->size);
    Require(image.view().bytes() <= header->decode_bytes);
    if (image.depth == GreyDepth::kFloat32) {
      const std::span levels(static_cast<const float*>(image.view().pixels), image.size.pixels());
      Require(std::ranges::all_of(levels, [](float level) { return level >= 0 && level <= 255; }));
    }
    Require(image::DecodeColour({file}, {}, kLimits).size == header->size);
    const image::Decoded small = image::Decode({file}, {}, kLimits, AllocateOnHeap, /*max_size=*/8);
    Require(small.image.size == small.reduction.value_or(Reduction{header->size}).reduced());
    Require(image::DecodeMask({file}, {}, kLimits, AllocateOnHeap).size == header->size);
  } catch (const Error& error) {
    // Only a mask's alpha is decoded, so that can fail alone.
    Require(BlamesTheFile(error) || error.reason() == Reason::kInvalidMask);
  }
  return 0;
}

}  // namespace fovea::fuzz
