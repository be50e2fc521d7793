#include "fovea/opencl/memory_budget.h"

#include <fmt/core.h>

#include "fovea/core/error.h"

namespace fovea::opencl {

void MemoryBudget::Take(size_t bytes) {
  size_t used = used_bytes_;
  while (used + bytes <= limit_bytes_) {
    if (used_bytes_.compare_exchange_weak(used, used + bytes)) return;
  }
  if (!exclusive_) throw Error(Reason::kOutOfMemory, "the device's memory budget is in use");
  throw Error(Reason::kLimitExceeded,
              fmt::format("the image has so many keypoints that it needs more than the {} MiB of "
                          "device memory in the budget; raise the detector's threshold, shrink the "
                          "image with max_size, or raise the server's --device-memory",
                          limit_bytes_ >> 20));
}

}  // namespace fovea::opencl
