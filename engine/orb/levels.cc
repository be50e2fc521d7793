#include "fovea/orb/levels.h"

#include <algorithm>
#include <cmath>

namespace fovea::orb {

float ScaleOf(const OrbOptions& options, uint32_t level) {
  const double factor = static_cast<float>(options.scale_factor);
  return static_cast<float>(std::pow(factor, static_cast<double>(level) - options.first_level));
}

std::vector<Size> PlaneSizes(Size image, const OrbOptions& options) {
  std::vector<Size> sizes = {image};
  for (uint32_t level = 0; level < options.levels; ++level) {
    if (level == options.first_level) continue;
    const auto scaled = [inverse = 1 / ScaleOf(options, level)](int side) {
      return static_cast<int>(std::lrint(static_cast<float>(side) * inverse));
    };
    const Size size = {scaled(image.width), scaled(image.height)};
    if (size.pixels() == 0) break;
    sizes.push_back(size);
  }
  return sizes;
}

std::vector<int64_t> SourcePositions(int size, int old_size) {
  const double scale = 1 / (static_cast<double>(size) / old_size);
  std::vector<int64_t> positions(size);
  for (int i = 0; i < size; ++i)
    positions[i] = std::llrint(256 * std::clamp(scale * (i + 0.5) - 0.5, 0.0, old_size - 1.0));
  return positions;
}

}  // namespace fovea::orb
