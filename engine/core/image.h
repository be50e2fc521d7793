#pragma once

#include <cstddef>

#include "fovea/core/host_memory.h"

namespace fovea {

struct Size {
  int width = 0;
  int height = 0;

  size_t pixels() const { return static_cast<size_t>(width) * static_cast<size_t>(height); }
  bool operator==(const Size&) const = default;
};

// Black is 0 and white is 255 at either depth; floats keep the precision of deep images.
enum class GreyDepth { kUint8, kFloat32 };

// Grey pixels that someone else owns, row by row from the top, without padding.
struct GreyView {
  const void* pixels = nullptr;
  Size size;
  GreyDepth depth = GreyDepth::kUint8;

  size_t bytes() const { return size.pixels() * (depth == GreyDepth::kUint8 ? 1 : sizeof(float)); }
};

// Grey pixels with their memory. Copies share it.
struct GreyImage {
  HostBlock pixels;
  Size size;
  GreyDepth depth = GreyDepth::kUint8;

  GreyView view() const { return {pixels.get(), size, depth}; }
};

}  // namespace fovea
