// Colour, for pictures and for exports that want it. Features never come from these pixels.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "fovea/core/image.h"
#include "fovea/image/decode.h"

namespace fovea::image {

using Rgb = std::array<uint8_t, 3>;

struct ColourImage {
  Size size;
  std::vector<Rgb> pixels;  // Row by row from the top.

  Rgb& at(int x, int y) { return pixels[static_cast<size_t>(y) * size.width + x]; }
  const Rgb& at(int x, int y) const { return pixels[static_cast<size_t>(y) * size.width + x]; }
};

// Decodes whatever Decode does, at full size and with the same errors. Deep samples are rounded to
// 8 bits and held to black and white. Of the options, only `stored_pixels` applies. Any thread may
// call it.
ColourImage DecodeColour(const Source& source, const DecodeOptions& options = {},
                         const Limits& limits = {});

}  // namespace fovea::image
