#include "fovea/image/orientation.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace fovea::image {
namespace {

template <typename T>
void OrientPixels(const void* pixels, Size stored, int orientation, T* out) {
  // The stored pixel that is shown first, and the steps to the next ones right and down.
  const auto* origin = static_cast<const T*>(pixels);
  ptrdiff_t right = 1;
  ptrdiff_t down = stored.width;
  if (StartsAtBottom(orientation)) {
    origin += (stored.height - 1) * down;
    down = -down;
  }
  if (StartsAtRight(orientation)) {
    origin += stored.width - 1;
    right = -right;
  }
  if (SwapsSides(orientation)) std::swap(right, down);

  // In bands narrow enough that the stored rows which one crosses stay in the cache.
  const Size size = Oriented(stored, orientation);
  const ptrdiff_t band = SwapsSides(orientation) ? 64 : size.width;
  for (ptrdiff_t left = 0; left < size.width; left += band) {
    const ptrdiff_t end = std::min<ptrdiff_t>(left + band, size.width);
    for (ptrdiff_t y = 0; y < size.height; ++y) {
      for (ptrdiff_t x = left; x < end; ++x) out[y * size.width + x] = origin[y * down + x * right];
    }
  }
}

}  // namespace

// One tag of the first directory is all that is needed. libexif would parse and copy every tag, the
// maker's note and the thumbnail, for each request.
int ReadExifOrientation(Bytes exif) {
  constexpr uint32_t kOrientationTag = 0x0112;
  constexpr uint32_t kLongType = 4;
  constexpr uint64_t kEntryBytes = 12;

  if (HasAt(exif, 0, kExifPrefix)) exif = exif.subspan(kExifPrefix.size());
  if (!HasAt(exif, 0, "II") && !HasAt(exif, 0, "MM")) return 1;
  const std::endian order = HasAt(exif, 0, "II") ? std::endian::little : std::endian::big;
  const auto number = [&](uint64_t at, size_t count) { return NumberAt(exif, at, count, order); };

  const uint64_t directory = number(4, 4);
  for (uint32_t i = 0, count = number(directory, 2); i < count; ++i) {
    const uint64_t entry = directory + 2 + i * kEntryBytes;
    if (number(entry, 2) != kOrientationTag) continue;
    const uint32_t value = number(entry + 8, number(entry + 2, 2) == kLongType ? 4 : 2);
    return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
  }
  return 1;
}

Size Oriented(Size stored, int orientation) {
  return SwapsSides(orientation) ? Size{stored.height, stored.width} : stored;
}

Reduction OrientedReduction(Size stored, int factor, int orientation) {
  const auto overhang = [&](int side) { return (factor - side % factor) % factor; };
  int left = StartsAtRight(orientation) ? overhang(stored.width) : 0;
  int top = StartsAtBottom(orientation) ? overhang(stored.height) : 0;
  if (SwapsSides(orientation)) std::swap(left, top);
  return {Oriented(stored, orientation), factor, left, top};
}

GreyImage Orient(const GreyView& stored, int orientation, const HostAllocator& allocate) {
  GreyImage shown{allocate(stored.bytes()), Oriented(stored.size, orientation), stored.depth};
  if (stored.depth == GreyDepth::kUint8) {
    OrientPixels(stored.pixels, stored.size, orientation,
                 reinterpret_cast<uint8_t*>(shown.pixels.get()));
  } else {
    OrientPixels(stored.pixels, stored.size, orientation,
                 reinterpret_cast<float*>(shown.pixels.get()));
  }
  return shown;
}

ColourImage Orient(const ColourImage& stored, int orientation) {
  ColourImage shown{Oriented(stored.size, orientation), std::vector<Rgb>(stored.pixels.size())};
  OrientPixels(stored.pixels.data(), stored.size, orientation, shown.pixels.data());
  return shown;
}

}  // namespace fovea::image
