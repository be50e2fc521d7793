#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "fovea/common/batch.h"
#include "fovea/common/tiled_planes.h"
#include "fovea/opencl/lane.h"

namespace fovea::fast {

// The planes of each image of a batch: the image itself, and bilinear resizings of it.
class Pyramid {
 public:
  // What the program's source_position reads for an axis: at most an entry for each new pixel.
  using AxisTable = std::vector<int64_t> (*)(int size, int old_size);

  // The program must have fast/pyramid.cl, and define source_position.
  Pyramid(opencl::Lane& lane, const cl::Program& program, AxisTable axis_table);

  // For an image whose planes have these sizes.
  static size_t DeviceBytes(const std::vector<Size>& sizes);

  // The planes up to `last_from_image` are made from the image, and each later one from the plane
  // before it.
  void Build(const Batch& batch, std::vector<std::vector<Size>> sizes, size_t last_from_image = 1);

  const TiledPlanes& planes() const { return planes_; }
  const opencl::SlicedBuffer& pixels() const { return pixels_; }  // Of all planes but the image.

 private:
  opencl::Lane& lane_;
  opencl::Kernel resize_;
  AxisTable axis_table_;
  TiledPlanes planes_{lane_};
  opencl::SlicedTable axes_{lane_};
  opencl::SlicedBuffer pixels_{lane_};
  std::pair<std::vector<std::vector<Size>>, size_t> laid_out_;  // Build's last arguments.
};

}  // namespace fovea::fast
