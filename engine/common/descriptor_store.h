#pragma once

#include <cstddef>
#include <cstdint>

#include "fovea/common/keypoint_list.h"
#include "fovea/common/pipeline.h"
#include "fovea/opencl/lane.h"

namespace fovea {

// A descriptor for each keypoint of a list, made in the order in which they were found. That serves
// a large image whose keypoints are all kept: neighbours then share the device's cache, and a band
// of a scale space need not be built again.
class DescriptorStore {
 public:
  explicit DescriptorStore(opencl::Lane& lane);

  // For a list that has been emptied. `row_bytes` is a multiple of 16.
  void Reset(size_t row_bytes);

  // Describes the keypoints that the list has gained, up to `end`, which will not pass `most`.
  void Extend(const KeypointList& list, uint32_t end, uint32_t most, Pipeline& pipeline);

  // Does what Pipeline::Describe would.
  void Fetch(const Selection& selection, const opencl::Buffer& descriptors);

 private:
  opencl::Lane& lane_;
  opencl::Kernel key_in_order_;
  opencl::Kernel fetch_;
  opencl::Buffer keys_{lane_};
  opencl::Buffer part_{lane_};
  opencl::Buffer rows_{lane_};
  size_t row_bytes_ = 0;
  uint32_t count_ = 0;
};

}  // namespace fovea
