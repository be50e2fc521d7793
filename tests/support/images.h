// Images that tests make for themselves.
#pragma once

#include <cstdint>
#include <vector>

#include "fovea/core/image.h"

namespace fovea::testing {

struct TestImage {
  Size size;
  std::vector<uint8_t> pixels;

  uint8_t& at(int x, int y) { return pixels[static_cast<size_t>(y) * size.width + x]; }
  uint8_t at(int x, int y) const { return pixels[static_cast<size_t>(y) * size.width + x]; }
  GreyView view() const { return {pixels.data(), size}; }
};

TestImage Flat(Size size, uint8_t value);

// Noise with detail at every scale, so with blobs and corners of every size. The same seed gives
// the same image everywhere.
TestImage Texture(Size size, uint32_t seed = 1);

}  // namespace fovea::testing
