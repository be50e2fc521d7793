// The one place where pixels become grey or RGB, so that every format gives the same levels.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>

#include "fovea/core/image.h"
#include "fovea/image/colour.h"

namespace fovea::image {

// In the host's byte order. White is 255, 65535 and 1.
enum class Sample { kUint8, kUint16, kFloat32 };

enum class Colour { kGrey, kRgb, kBgr };

struct PixelLayout {
  Sample sample = Sample::kUint8;
  Colour colour = Colour::kGrey;
  int channels = 1;        // Those after the colour's own are ignored,
  bool has_alpha = false;  // but for the first of them in a mask, if this is set.

  size_t sample_bytes() const { return size_t{1} << static_cast<int>(sample); }
  size_t pixel_bytes() const { return sample_bytes() * channels; }
  GreyDepth depth() const {
    return sample == Sample::kUint8 ? GreyDepth::kUint8 : GreyDepth::kFloat32;
  }
  bool operator==(const PixelLayout&) const = default;
};

using Palette = std::array<Rgb, 256>;

// Evenly spaced levels from black to white, for grey pixels of 1, 2, 4 or 8 bits.
Palette GreyRamp(int bits);

// Receives a reader's rows.
class Canvas {
 public:
  enum class Purpose { kImage, kMask, kColour };

  // `pixels` has room for `size`: an image at `depth`, which deep samples need to be kFloat32, a
  // mask at 8 bits, or colours as Rgb. `checkpoint` is that of the Limits.
  Canvas(void* pixels, Size size, Purpose purpose, GreyDepth depth,
         const std::function<void()>* checkpoint);

  bool is_mask() const { return purpose_ == Purpose::kMask; }
  bool is_colour() const { return purpose_ == Purpose::kColour; }

  // Where a reader may write row `y` itself: 8-bit grey, or RGB if is_colour. Rows are contiguous.
  uint8_t* Row(int y);

  // `pixels` need not be aligned.
  void PutRow(int y, const void* pixels, PixelLayout layout);
  void Put(int x, int y, int count, const void* pixels, PixelLayout layout);

  // A row of indices of 1, 2, 4 or 8 bits, the first in the highest bits of its byte.
  void PutIndexedRow(int y, const uint8_t* indices, int bits, const Palette& palette);

  // For pixels that have been put. The first counts only in a mask, and the second only in a deep
  // image, where it makes the pixel NaN.
  void MarkTransparent(int x, int y);
  void MarkGap(int x, int y);

  // Ends a mask, whose hidden pixels are then zero.
  void FinishMask();

  // Ends a deep image, and gives its depth: if all of its samples were 8-bit levels, it becomes the
  // 8-bit image that it was made from. Floats may be beyond black and white, or not finite.
  GreyDepth FinishDeep();

 private:
  void* pixels_;
  Size size_;
  Purpose purpose_;
  GreyDepth depth_;
  const std::function<void()>* checkpoint_;
  bool only_8bit_levels_ = true;
  bool has_transparency_ = false;
};

}  // namespace fovea::image
