#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <mutex>

#include "fovea/core/host_memory.h"
#include "fovea/opencl/cl.h"

namespace fovea::opencl {

// Rounds a size up by at most an eighth, so that similar sizes can reuse one allocation.
size_t SizeClass(size_t bytes);

// Pinned host memory, which a GPU transfers five to ten times as fast as ordinary memory. Pinning
// takes milliseconds, so released blocks are kept for reuse. Any thread may call it.
class HostPool : public std::enable_shared_from_this<HostPool> {
 public:
  HostPool(const cl::Context& context, const cl::Device& device, size_t max_idle_bytes);
  HostPool(const HostPool&) = delete;
  HostPool& operator=(const HostPool&) = delete;
  ~HostPool();

  // The block keeps the pool alive.
  HostBlock Allocate(size_t bytes);

  // All that is pinned, whether in use or kept for reuse.
  size_t pinned_bytes() const;

  // Unpins the blocks that are kept for reuse.
  void ReleaseIdle();

 private:
  class Mapping;
  using Mappings = std::list<Mapping>;

  Mappings::iterator Take(size_t bytes);
  void Recycle(Mappings::iterator mapping, size_t bytes);
  Mappings TakeSurplus();

  cl::Context context_;
  cl::CommandQueue queue_;
  size_t max_allocation_bytes_;
  size_t max_idle_bytes_;

  mutable std::mutex mutex_;
  Mappings busy_;
  Mappings idle_;  // Most recently released first.
  size_t idle_bytes_ = 0;
  size_t asked_bytes_ = 0;  // For the busy blocks.
  size_t slack_bytes_ = 0;  // What those have beyond that, which counts as idle.
};

}  // namespace fovea::opencl
