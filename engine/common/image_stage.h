#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "fovea/core/image.h"
#include "fovea/core/input.h"
#include "fovea/jpeg/decoder.h"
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

  // Floats are rounded to bytes unless `keep_depth`. Staged JPEGs are decoded.
  DeviceImage Upload(std::span<const ExtractInput> inputs, Size working, bool keep_depth);

  // Once this has been called, and the lane has then waited, DeclineOf knows which of the JPEGs
  // have pixels that are of no use.
  void RequestVerdicts();
  std::optional<JpegDecline> DeclineOf(size_t image) const;

  // Without a mask, the result's buffer is null to kernels and its size is empty.
  DeviceImage UploadMasks(std::span<const ExtractInput> inputs);

 private:
  void FillFull(std::span<const ExtractInput> inputs);

  opencl::Lane& lane_;
  opencl::Kernel shrink_;
  opencl::Buffer full_{lane_};
  opencl::Buffer shrunk_{lane_};
  opencl::Buffer mask_{lane_};
  opencl::Buffer none_{lane_};
  std::optional<JpegDecoder> decoder_;  // Its kernels are built at their first use.
  std::vector<size_t> jpegs_;           // The images that it was given.
};

}  // namespace fovea
