#include "fovea/pool/task.h"

namespace fovea::pool {

HostBlock AllocateHost(const std::optional<Placement>& placement, size_t bytes) {
  try {
    return placement ? placement->device.AllocateHost(bytes) : AllocateOnHeap(bytes);
  } catch (const Error&) {
    return AllocateOnHeap(bytes);  // It gives the same result, with a slower upload.
  }
}

}  // namespace fovea::pool
