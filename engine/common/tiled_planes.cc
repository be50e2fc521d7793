#include "fovea/common/tiled_planes.h"

namespace fovea {

void TiledPlanes::LayOut(const std::vector<Size>& sizes, size_t depth) {
  const opencl::Tuning& tuning = lane().tuning();
  planes_.clear();
  elements_ = 0;
  uint32_t groups = 0;
  for (const Size size : sizes) {
    const auto across = static_cast<uint32_t>(opencl::CeilDiv(size.width, tuning.tile_columns));
    groups += across * opencl::CeilDiv(size.height, tuning.tile_rows);
    planes_.push_back({elements_, size.width, size.height, across, groups});
    elements_ += depth * size.pixels();
  }
  Set(planes_);
}

opencl::Grid TiledPlanes::Grid(size_t traffic_bytes) const {
  return {planes_.empty() ? 0 : planes_.back().groups_end, lane().tuning().team_size,
          traffic_bytes};
}

opencl::Grid TiledPlanes::GridOf(size_t plane) const {
  return {planes_[plane].groups_end - (plane == 0 ? 0 : planes_[plane - 1].groups_end),
          lane().tuning().team_size};
}

}  // namespace fovea
