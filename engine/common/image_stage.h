#pragma once

#include <cstdint>
#include <span>

#include "fovea/core/image.h"
#include "fovea/core/input.h"
#include "fovea/kernels/common/types.h"
#include "fovea/opencl/lane.h"

namespace fovea {

// Vector loads may overshoot the last row of an image by this much.
constexpr size_t kImageSlackBytes = 16;

// Grey pixels on the device, without padding between rows.
struct DeviceImage {
  const opencl::Buffer* pixels = nullptr;
  Size size;
  GreyDepth depth = GreyDepth::kUint8;

  int is_float() const { return depth == GreyDepth::kFloat32 ? 1 : 0; }
};

// The size that kernels work on: `image`, shrunk so that no side exceeds `max_size` unless it is 0.
Size WorkingSize(Size image, uint32_t max_size);

kernels::Frame FrameOf(Size image, Size working);

// Brings the like images that a lane is working on onto the device, at their working size.
class ImageStage {
 public:
  explicit ImageStage(opencl::Lane& lane);

  // Floats are rounded to bytes unless `keep_depth`.
  DeviceImage Upload(std::span<const ExtractInput> inputs, Size working, bool keep_depth);

  // Without a mask, the result's buffer is null to kernels and its size is empty.
  DeviceImage UploadMasks(std::span<const ExtractInput> inputs);

 private:
  opencl::Lane& lane_;
  opencl::Kernel shrink_;
  opencl::Buffer full_{lane_};
  opencl::Buffer shrunk_{lane_};
  opencl::Buffer mask_{lane_};
  opencl::Buffer none_{lane_};
};

}  // namespace fovea
