#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace fovea::opencl {

// Holds the buffers of all of a device's lanes to one limit. Any thread may call it.
class MemoryBudget {
 public:
  void SetLimit(size_t bytes) { limit_bytes_ = bytes; }
  // Says that one task has all of it, so that what does not fit now never will.
  void SetExclusive(bool exclusive) { exclusive_ = exclusive; }

  // Throws Error(kOutOfMemory) if they do not fit, or kLimitExceeded if they never will.
  void Take(size_t bytes);
  void Return(size_t bytes) { used_bytes_ -= bytes; }

  size_t used_bytes() const { return used_bytes_; }

 private:
  std::atomic<size_t> limit_bytes_ = SIZE_MAX;
  std::atomic<size_t> used_bytes_ = 0;
  std::atomic<bool> exclusive_ = false;
};

}  // namespace fovea::opencl
