#pragma once

#include <cstddef>
#include <cstdint>

#include "fovea/common/keypoint_list.h"
#include "fovea/common/pipeline.h"
#include "fovea/core/options.h"
#include "fovea/kernels/sift/types.h"
#include "fovea/opencl/lane.h"
#include "fovea/sift/scale_space.h"

namespace fovea::sift {

// The stages that read resampled patches in place of a level's own pixels: affine shape adaptation,
// and the descriptors of both that and domain-size pooling. What it is given must outlive it.
class PatchStages {
 public:
  PatchStages(opencl::Lane& lane, ScaleSpace& space, const kernels::SiftSettings& settings);

  // Device memory for each row of the result.
  static size_t BytesPerRow(const SiftOptions& options);

  // Lists a keypoint for each orientation of the current pass's extrema, in their adapted patches.
  void Orient(const opencl::Grid& teams, const opencl::SlicedBuffer& extrema, KeypointList& list);

  // For `count` rows on the current pass, which `rows` lists unless they are the whole selection.
  void FindFrames(const Selection& selection, const opencl::Buffer& rows, size_t count,
                  double row_samples);
  const opencl::Buffer& frames() const { return frames_; }

  // Goes through every pass. All angles and frames must have been found.
  void Describe(const Selection& selection, const SiftOptions& options, double row_samples,
                const opencl::Buffer& descriptors);

 private:
  opencl::Lane& lane_;
  ScaleSpace& space_;
  const kernels::SiftSettings& settings_;
  opencl::Kernel orient_;
  opencl::Kernel find_frames_;
  opencl::Kernel pool_;
  opencl::Kernel finish_;
  opencl::Buffer frames_{lane_};
  opencl::Buffer sums_{lane_};
  opencl::Buffer none_{lane_};
};

}  // namespace fovea::sift
