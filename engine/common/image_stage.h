#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "fovea/common/batch.h"
#include "fovea/core/image.h"
#include "fovea/core/input.h"
#include "fovea/jpeg/decoder.h"
#include "fovea/opencl/lane.h"

namespace fovea {

// The size that kernels work on: `image`, shrunk so that no side exceeds `max_size` unless it is 0.
Size WorkingSize(Size image, uint32_t max_size);

// Brings images and their masks onto the device, as a batch.
class ImageStage {
 public:
  explicit ImageStage(opencl::Lane& lane);

  // The inputs have one depth, and all or none have masks. Floats are rounded to bytes unless
  // `keep_depth`. Staged JPEGs are decoded.
  Batch Upload(std::span<const ExtractInput> inputs, uint32_t max_size, bool keep_depth);

  // Once this has been called, and the lane has then waited, DeclineOf knows which of the JPEGs
  // have pixels that are of no use.
  void RequestVerdicts();
  std::optional<JpegDecline> DeclineOf(size_t image) const;

 private:
  void FillFull(std::span<const ExtractInput> inputs);
  void UploadMasks(std::span<const ExtractInput> inputs);

  opencl::Lane& lane_;
  opencl::Kernel shrink_;
  opencl::SlicedTable rows_{lane_};
  opencl::SlicedBuffer full_{lane_};
  opencl::SlicedBuffer shrunk_{lane_};
  opencl::SlicedBuffer masks_{lane_};
  opencl::SlicedBuffer none_{lane_};
  std::optional<JpegDecoder> decoder_;  // Its kernels are built at their first use.
  std::vector<size_t> jpegs_;           // The images that it was given.
};

}  // namespace fovea
