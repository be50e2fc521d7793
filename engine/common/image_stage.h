#pragma once

#include <cstdint>

#include "fovea/core/image.h"
#include "fovea/kernels/common/types.h"
#include "fovea/opencl/lane.h"

namespace fovea {

// Grey pixels on the device, without padding.
struct DeviceImage {
  const opencl::Buffer* pixels = nullptr;
  Size size;
  GreyDepth depth = GreyDepth::kUint8;

  int is_float() const { return depth == GreyDepth::kFloat32 ? 1 : 0; }
};

// The size that kernels work on: `image`, shrunk so that no side exceeds `max_size` unless it is 0.
Size WorkingSize(Size image, uint32_t max_size);

kernels::Frame FrameOf(Size image, Size working);

// Brings an image onto the device, at its working size.
class ImageStage {
 public:
  explicit ImageStage(opencl::Lane& lane);

  DeviceImage Upload(const GreyView& image, Size working);

 private:
  opencl::Lane& lane_;
  opencl::Kernel shrink_;
  opencl::Buffer full_{lane_};
  opencl::Buffer shrunk_{lane_};
};

}  // namespace fovea
