#pragma once

#include <cstddef>
#include <vector>

#include "fovea/common/batch.h"
#include "fovea/common/keypoint_list.h"
#include "fovea/common/threshold_search.h"
#include "fovea/core/options.h"
#include "fovea/fast/pyramid.h"
#include "fovea/opencl/lane.h"

namespace fovea::fast {

inline ThresholdRange Thresholds(uint32_t given) {
  return {.given = static_cast<double>(given), .lowest = 1, .whole = true, .pixels_a_keypoint = 3};
}

// FAST-9/16 corners on a pyramid, with Harris's response. A keypoint's `octave` is its level.
class Detector {
 public:
  explicit Detector(opencl::Lane& lane);

  static constexpr size_t kCandidateBytes = sizeof(cl_int4);

  // Apart from the candidates.
  static size_t DeviceBytes(Size image, const FastOptions& options);

  // Each level's claim on max_features.
  static std::vector<double> LevelWeights(const FastOptions& options);

  // Builds the pyramids and scores their pixels. The batch must outlive Detect.
  void Prepare(const Batch& batch, const FastOptions& options);

  void Detect(KeypointList& list, int threshold);

 private:
  opencl::Lane& lane_;
  opencl::Kernel score_;
  opencl::Kernel find_maxima_;
  opencl::Kernel rank_;
  Pyramid pyramid_;
  opencl::Table keypoint_sizes_{lane_};
  opencl::SlicedBuffer scores_{lane_};
  opencl::SlicedBuffer candidates_{lane_};
  const Batch* batch_ = nullptr;
};

}  // namespace fovea::fast
