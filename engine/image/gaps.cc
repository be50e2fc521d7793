#include "fovea/image/gaps.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

namespace fovea::image {
namespace {

constexpr int kMarginPx = 4;
// A pixel is hidden if the square of that radius around it has a side's worth of missing ones.
constexpr int kLeastGapPixels = 2 * kMarginPx + 1;

bool HasGaps(std::span<const float> pixels) {
  return std::ranges::any_of(pixels, [](float level) { return std::isnan(level); });
}

void HideGaps(const float* pixels, Size size, uint8_t* mask) {
  const ptrdiff_t width = size.width;
  const auto is_gap = [&](ptrdiff_t x, ptrdiff_t y) {
    return y >= 0 && y < size.height && std::isnan(pixels[y * width + x]) ? 1 : 0;
  };
  std::vector<uint8_t> in_column(width);
  for (ptrdiff_t y = -kMarginPx; y < size.height; ++y) {
    for (ptrdiff_t x = 0; x < width; ++x) {
      in_column[x] += is_gap(x, y + kMarginPx) - is_gap(x, y - kMarginPx - 1);
    }
    int in_square = 0;
    for (ptrdiff_t x = -kMarginPx; y >= 0 && x < width; ++x) {
      if (x + kMarginPx < width) in_square += in_column[x + kMarginPx];
      if (x > kMarginPx) in_square -= in_column[x - kMarginPx - 1];
      if (x >= 0) mask[y * width + x] = in_square >= kLeastGapPixels || is_gap(x, y) != 0 ? 0 : 255;
    }
  }
}

Size Halved(Size size) { return {(size.width + 1) / 2, (size.height + 1) / 2}; }

// The mean of the known pixels in each square of four.
std::vector<float> Halve(std::span<const float> pixels, Size size) {
  std::vector<float> half;
  half.reserve(Halved(size).pixels());
  for (ptrdiff_t top = 0; top < size.height; top += 2) {
    for (ptrdiff_t left = 0; left < size.width; left += 2) {
      float sum = 0;
      float known = 0;
      for (ptrdiff_t y = top; y < std::min<ptrdiff_t>(top + 2, size.height); ++y) {
        for (ptrdiff_t x = left; x < std::min<ptrdiff_t>(left + 2, size.width); ++x) {
          const float level = pixels[y * size.width + x];
          if (!std::isnan(level)) sum += level, ++known;
        }
      }
      half.push_back(known == 0 ? NAN : sum / known);
    }
  }
  return half;
}

// Pull-push (Gortler et al., "The Lumigraph", 1996): gaps take the levels of the image at half its
// size, whose own gaps are filled in the same way.
void Fill(std::span<float> pixels, Size size) {
  if (pixels.size() == 1) {
    pixels[0] = 0;
    return;
  }
  const Size small = Halved(size);
  std::vector<float> half = Halve(pixels, size);
  if (HasGaps(half)) Fill(half, small);
  const auto second_nearest = [](ptrdiff_t at, int side) {
    return std::clamp<ptrdiff_t>(at / 2 + (at % 2 == 0 ? -1 : 1), 0, side - 1);
  };
  for (ptrdiff_t y = 0; y < size.height; ++y) {
    const float* near = &half[y / 2 * small.width];
    const float* far = &half[second_nearest(y, small.height) * small.width];
    for (ptrdiff_t x = 0; x < size.width; ++x) {
      float& level = pixels[y * size.width + x];
      if (!std::isnan(level)) continue;
      const ptrdiff_t other = second_nearest(x, small.width);
      level = std::min((9 * near[x / 2] + 3 * (near[other] + far[x / 2]) + far[other]) / 16, 255.F);
    }
  }
}

}  // namespace

std::optional<GreyImage> FillGaps(GreyImage& image, const HostAllocator& allocate) {
  if (image.depth != GreyDepth::kFloat32) return std::nullopt;
  const std::span pixels(reinterpret_cast<float*>(image.pixels.get()), image.size.pixels());
  if (!HasGaps(pixels)) return std::nullopt;
  GreyImage mask = {allocate(pixels.size()), image.size};
  HideGaps(pixels.data(), image.size, reinterpret_cast<uint8_t*>(mask.pixels.get()));
  Fill(pixels, image.size);
  return mask;
}

size_t GapFillingBytes(Size size) {
  size_t bytes = size.pixels() + size.width;
  while (size.pixels() > 1) bytes += sizeof(float) * (size = Halved(size)).pixels();
  return bytes;
}

}  // namespace fovea::image
