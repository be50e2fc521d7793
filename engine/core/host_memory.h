#pragma once

#include <cstddef>
#include <functional>
#include <memory>

namespace fovea {

// Uninitialised host memory, aligned for any scalar, that goes back to its source when released.
using HostBlock = std::shared_ptr<std::byte>;

// A source of host memory. It lets a decoder write straight into a device's pinned memory.
using HostAllocator = std::function<HostBlock(size_t bytes)>;

// The ordinary heap as a HostAllocator. Throws Error(kOutOfMemory).
HostBlock AllocateOnHeap(size_t bytes);

}  // namespace fovea
