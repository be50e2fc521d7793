// Images that decoders give as a plane for each component, perhaps as YCbCr with smaller chroma.
#pragma once

#include <cstddef>
#include <vector>

#include "fovea/core/image.h"
#include "fovea/image/canvas.h"

namespace fovea::image {

struct Plane {
  const void* samples = nullptr;  // uint8_t, uint16_t or int32_t.
  size_t sample_bytes = 1;
  ptrdiff_t stride_bytes = 0;
  Size size;
  int bits = 8;
  int offset = 0;      // Added to signed samples.
  Size step = {1, 1};  // The pixels that one sample stands for.
};

// How three planes become RGB. The numbers are those of ITU-T H.273.
struct Matrix {
  static constexpr int kGbr = 0;
  static constexpr int kBt601 = 6;

  int coefficients = kBt601;
  bool is_full_range = true;
};

struct Planes {
  std::vector<Plane> planes;  // One or three.
  Matrix matrix;
};

// The pixels of `size` from (left, top) in the planes, which belong at (x, y) on the canvas.
struct Placement {
  int left = 0;
  int top = 0;
  Size size;
  int x = 0;
  int y = 0;
};

// Chroma is not interpolated, since it has little or no part in grey.
void PutPlanes(const Planes& image, const Placement& place, GreyDepth depth, Canvas& canvas);

// For a mask, after its colours.
void PutAlpha(const Plane& alpha, bool is_full_range, const Placement& place, Canvas& canvas);

}  // namespace fovea::image
