#include "fovea/common/tiled_planes.h"

#include <algorithm>

#include "fovea/kernels/common/types.h"

namespace fovea {

void TiledPlanes::LayOut(const std::vector<std::vector<Size>>& by_image, size_t depth, size_t band,
                         size_t bands) {
  const opencl::Tuning& tuning = lane().tuning();
  std::vector<std::vector<kernels::TiledPlane>> tables;
  plane_groups_.clear();
  groups_ = elements_ = 0;
  for (const std::vector<Size>& sizes : by_image) {
    std::vector<kernels::TiledPlane>& planes = tables.emplace_back();
    plane_groups_.resize(std::max(count(), sizes.size()));
    size_t offset = 0;
    uint32_t groups_end = 0;
    for (const Size size : sizes) {
      const auto across = static_cast<uint32_t>(opencl::CeilDiv(size.width, tuning.tile_columns));
      const int top = std::max(static_cast<int>(size.height * band / bands) - 1, 0);
      const int bottom =
          std::min(static_cast<int>(size.height * (band + 1) / bands) + 1, size.height);
      const size_t groups = across * opencl::CeilDiv(bottom - top, tuning.tile_rows);
      plane_groups_[planes.size()] = std::max(plane_groups_[planes.size()], groups);
      groups_end += groups;
      planes.push_back({offset, size.width, size.height, top, bottom, across, groups_end});
      offset += depth * size.width * (bottom - top);
    }
    groups_ = std::max<size_t>(groups_, groups_end);
    elements_ = std::max(elements_, offset);
  }
  Set(tables, {.tiles_across = 1, .groups_end = UINT32_MAX});
}

opencl::Grid TiledPlanes::Grid(size_t traffic_bytes) const {
  return {groups_, lane().tuning().team_size, traffic_bytes, static_cast<double>(elements_)};
}

opencl::Grid TiledPlanes::GridOf(size_t plane) const {
  return {plane_groups_[plane], lane().tuning().team_size};
}

}  // namespace fovea
