#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "fovea/core/host_memory.h"
#include "fovea/core/image.h"
#include "fovea/kernels/common/types.h"
#include "fovea/opencl/lane.h"

namespace fovea {

// Keypoints on the device, in no particular order, with counts that stay there too. Kernels take
// counts(), keypoints() and capacity() as LIST_PARAMETERS.
class KeypointList {
 public:
  explicit KeypointList(opencl::Lane& lane);

  // A capacity that photographs do not reach. Patterns can, and then detection runs a second time.
  static size_t UsualCapacity(Size image) { return image.pixels() / 32; }

  // Empties the list, with room for at least `capacity` keypoints.
  void Reset(size_t capacity);

  // Makes a detector's later stages pass over what they have seen, for an image done in bands.
  void StartBand();

  // A grid for a loop over the list or its candidates, with this much work on each.
  opencl::Grid Looping(int group_size, double samples_each = 64) const {
    return lane_.Looping(group_size, samples_each * capacity_);
  }

  // Sends for the counts, so that the device can go on with work that leaves them as they are.
  void RequestCounts();
  // Of each image that the lane is working on. Waits for them.
  std::vector<kernels::ListCounts> ReadCounts();

  const opencl::Buffer& counts() const { return counts_; }
  const opencl::Buffer& keypoints() const { return keypoints_; }
  uint32_t capacity() const { return capacity_; }

 private:
  opencl::Lane& lane_;
  opencl::Kernel start_band_;
  opencl::Buffer counts_{lane_};
  opencl::Buffer keypoints_{lane_};
  HostBlock host_counts_;
  uint32_t capacity_ = 0;
  bool requested_ = false;
};

}  // namespace fovea
