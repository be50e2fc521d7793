#pragma once

#include <cstddef>

#include "fovea/extract/extractor.h"
#include "fovea/opencl/lane.h"

namespace fovea {

// How an extraction uses the device's memory.
struct MemoryPlan {
  // The most that the scale space may take if the extraction is to stay within its limit, or the
  // least that it can take if that is more.
  size_t scale_space_bytes = kNoMemoryLimit;
  bool describes_as_found = false;  // Through a DescriptorStore.

  bool operator==(const MemoryPlan&) const = default;
};

// `least_listed` is for an image that has turned out to have more keypoints than most.
MemoryPlan PlanMemory(const Workload& workload, const ExtractOptions& options, size_t least_listed,
                      size_t device_limit_bytes, const opencl::Lane& lane);

}  // namespace fovea
