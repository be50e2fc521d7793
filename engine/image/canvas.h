// The one place where pixels become grey, so that every format gives the same levels.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "fovea/core/image.h"

namespace fovea::image {

// In the host's byte order. White is 255, 65535 and 1.
enum class Sample { kUint8, kUint16, kFloat32 };

enum class Colour { kGrey, kRgb, kBgr };

struct PixelLayout {
  Sample sample = Sample::kUint8;
  Colour colour = Colour::kGrey;
  int channels = 1;  // Those after the colour's own, such as alpha, are ignored.

  size_t sample_bytes() const { return size_t{1} << static_cast<int>(sample); }
  size_t pixel_bytes() const { return sample_bytes() * channels; }
  GreyDepth depth() const {
    return sample == Sample::kUint8 ? GreyDepth::kUint8 : GreyDepth::kFloat32;
  }
  bool operator==(const PixelLayout&) const = default;
};

using Rgb = std::array<uint8_t, 3>;
using Palette = std::array<Rgb, 256>;

// Evenly spaced levels from black to white, for grey pixels of 1, 2, 4 or 8 bits.
Palette GreyRamp(int bits);

// Receives a reader's rows. For a mask, a pixel becomes zero only if all of its colours are.
class Canvas {
 public:
  enum class Purpose { kImage, kMask };

  // An image's depth is that of the layout that will be put; a mask is always 8-bit.
  Canvas(GreyImage target, Purpose purpose);

  // Where a reader of 8-bit grey may write row `y` itself. Rows are contiguous.
  uint8_t* Row(int y);

  // `pixels` need not be aligned.
  void PutRow(int y, const void* pixels, PixelLayout layout);
  void Put(int x, int y, int count, const void* pixels, PixelLayout layout);

  // A row of indices of 1, 2, 4 or 8 bits, the first in the highest bits of its byte.
  void PutIndexedRow(int y, const uint8_t* indices, int bits, const Palette& palette);

  // The result. A deep image all of whose samples were 8-bit levels becomes the 8-bit image that
  // it was made from. Float samples are not yet held to black and white, and may not be finite.
  GreyImage Finish() &&;

 private:
  GreyImage target_;
  Purpose purpose_;
  bool only_8bit_levels_ = true;
};

}  // namespace fovea::image
