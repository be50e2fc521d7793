#include "fovea/common/tiled_planes.h"

#include <algorithm>

namespace fovea {

void TiledPlanes::LayOut(const std::vector<Size>& sizes, size_t depth, size_t band, size_t bands) {
  const opencl::Tuning& tuning = lane().tuning();
  planes_.clear();
  elements_ = 0;
  uint32_t groups = 0;
  for (const Size size : sizes) {
    const auto across = static_cast<uint32_t>(opencl::CeilDiv(size.width, tuning.tile_columns));
    const int top = std::max(static_cast<int>(size.height * band / bands) - 1, 0);
    const int bottom =
        std::min(static_cast<int>(size.height * (band + 1) / bands) + 1, size.height);
    groups += across * opencl::CeilDiv(bottom - top, tuning.tile_rows);
    planes_.push_back({elements_, size.width, size.height, top, bottom, across, groups});
    elements_ += depth * size.width * (bottom - top);
  }
  Set(planes_);
}

opencl::Grid TiledPlanes::Grid(size_t traffic_bytes) const {
  return {planes_.empty() ? 0 : planes_.back().groups_end, lane().tuning().team_size, traffic_bytes,
          static_cast<double>(elements_)};
}

opencl::Grid TiledPlanes::GridOf(size_t plane) const {
  return {planes_[plane].groups_end - (plane == 0 ? 0 : planes_[plane - 1].groups_end),
          lane().tuning().team_size};
}

}  // namespace fovea
