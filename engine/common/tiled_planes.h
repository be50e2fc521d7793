#pragma once

#include <cstddef>
#include <vector>

#include "fovea/core/image.h"
#include "fovea/opencl/lane.h"

namespace fovea {

// Planes of several sizes that lie one after another in a buffer, such as a pyramid's levels, and
// the table by which one launch covers them all in tiles (kernels/common/tiles.cl). Each image of a
// batch has its own.
class TiledPlanes : public opencl::SlicedTable {
 public:
  using SlicedTable::SlicedTable;

  // Each size stands for `depth` planes without padding. Of several bands, only `band` is laid out,
  // with a row more on either side.
  void LayOut(const std::vector<std::vector<Size>>& by_image, size_t depth, size_t band = 0,
              size_t bands = 1);

  // Each is the most that any image has.
  size_t count() const { return plane_groups_.size(); }
  size_t elements() const { return elements_; }
  opencl::Grid Grid(size_t traffic_bytes) const;
  opencl::Grid GridOf(size_t plane) const;

 private:
  std::vector<size_t> plane_groups_;
  size_t groups_ = 0;
  size_t elements_ = 0;
};

}  // namespace fovea
