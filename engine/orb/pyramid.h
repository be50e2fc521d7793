#pragma once

#include <utility>
#include <vector>

#include "fovea/common/batch.h"
#include "fovea/common/tiled_planes.h"
#include "fovea/core/options.h"
#include "fovea/opencl/lane.h"

namespace fovea::orb {

cl::Program Program(const opencl::Lane& lane);

// The image's pixels to one of the level's, rounded as OpenCV rounds it.
float ScaleOf(const OrbOptions& options, uint32_t level);

// Those of the image and then of the other levels, as far as they have a pixel.
std::vector<Size> PlaneSizes(Size image, const OrbOptions& options);

// The levels of each image of a batch. One that is larger than the image is made from the image,
// and a smaller one from the level before it.
class Pyramid {
 public:
  explicit Pyramid(opencl::Lane& lane);

  void Build(const Batch& batch, const OrbOptions& options);

  const TiledPlanes& planes() const { return planes_; }
  const opencl::SlicedBuffer& pixels() const { return pixels_; }  // Of all planes but the image.

 private:
  opencl::Lane& lane_;
  opencl::Kernel resize_;
  TiledPlanes planes_{lane_};
  opencl::SlicedTable taps_{lane_};
  opencl::SlicedBuffer pixels_{lane_};
  std::pair<std::vector<std::vector<Size>>, uint32_t> laid_out_;  // The sizes and the first level.
};

}  // namespace fovea::orb
