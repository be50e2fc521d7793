#pragma once

#include <cstddef>
#include <vector>

#include "fovea/core/image.h"
#include "fovea/kernels/common/types.h"
#include "fovea/opencl/lane.h"

namespace fovea {

// Images of several sizes that lie one after another in a buffer, such as a pyramid's levels, and
// the table by which one launch covers them all in tiles (kernels/common/tiles.cl).
class TiledPlanes : public opencl::Table {
 public:
  using Table::Table;

  // Each size stands for `depth` images without padding. Of several bands, only `band` is laid out,
  // with a row more on either side.
  void LayOut(const std::vector<Size>& sizes, size_t depth, size_t band = 0, size_t bands = 1);

  size_t elements() const { return elements_; }
  opencl::Grid Grid(size_t traffic_bytes) const;
  opencl::Grid GridOf(size_t plane) const;

 private:
  std::vector<kernels::TiledPlane> planes_;
  size_t elements_ = 0;
};

}  // namespace fovea
