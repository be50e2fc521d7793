#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "fovea/core/host_memory.h"
#include "fovea/core/image.h"
#include "fovea/kernels/common/types.h"
#include "fovea/opencl/lane.h"

namespace fovea {

// Each image's keypoints on the device, in no particular order, with counts that stay there too.
// Kernels take counts(), keypoints() and capacity() as SLICED_LIST_PARAMETERS.
class KeypointList {
 public:
  explicit KeypointList(opencl::Lane& lane);

  // A capacity that photographs do not reach. Patterns can, and then detection runs a second time.
  static size_t UsualCapacity(Size image) { return image.pixels() / 32; }

  // Empties these images' lists, to be filled next, with room for at least `capacity` keypoints in
  // each. More room than before loses the other images' lists.
  void Reset(opencl::Images images, size_t capacity);
  opencl::Images images() const { return images_; }

  // Makes a detector's later stages pass over what they have seen, for an image done in bands.
  void StartBand();

  // A grid for a loop over the list or its candidates, with this much work on each.
  opencl::Grid Looping(int group_size, double samples_each = 64) const {
    return lane_.Looping(group_size, samples_each * capacity_, images_);
  }

  // Sends for the counts, so that the device can go on with work that leaves them as they are.
  void RequestCounts();
  // Of each of images(). Waits for them.
  std::vector<kernels::ListCounts> ReadCounts();

  const opencl::SlicedBuffer& counts() const { return counts_; }
  const opencl::SlicedBuffer& keypoints() const { return keypoints_; }
  uint32_t capacity() const { return capacity_; }

 private:
  opencl::Lane& lane_;
  opencl::Kernel start_band_;
  opencl::SlicedBuffer counts_{lane_};
  opencl::SlicedBuffer keypoints_{lane_};
  HostBlock host_counts_;
  opencl::Images images_;
  uint32_t capacity_ = 0;
  bool requested_ = false;
};

}  // namespace fovea
