#pragma once

#include <cstddef>
#include <cstdint>

#include "fovea/pool/caller.h"

namespace fovea::server {

using pool::Clock;
using pool::Seconds;

// Some memory, and whoever is first in line for it. Others may pass the first for as long as those
// who held memory before it came keep it waiting anyway. So it waits only for them and for one
// round of passers, and the memory is not left unused meanwhile. Its owner must lock it.
class MemoryLine {
 public:
  struct Holding {
    size_t bytes = 0;
    uint64_t era = 0;  // Each that becomes first begins a new one.
  };

  explicit MemoryLine(size_t capacity_bytes) : capacity_bytes_(capacity_bytes) {}

  size_t used_bytes() const { return used_bytes_; }
  bool Fits(size_t bytes) const { return used_bytes_ + bytes <= capacity_bytes_; }

  void Resize(Holding& holding, size_t bytes) {
    if (holding.bytes == 0) holding.era = era_;
    if (holding.era == era_) {
      passed_bytes_ += bytes - holding.bytes;
    } else if (bytes < holding.bytes) {
      moved_at_ = Clock::now();
    }
    used_bytes_ += bytes - holding.bytes;
    holding.bytes = bytes;
  }

  // `first` needs this many bytes to be free. It is null when nobody waits.
  void SetFirst(const void* first, size_t bytes = 0) {
    first_bytes_ = bytes;
    if (first == first_) return;
    first_ = first;
    ++era_;
    passed_bytes_ = 0;
    moved_at_ = Clock::now();
  }

  bool IsFirst(const void* waiter) const { return waiter == first_; }
  size_t first_bytes() const { return first_bytes_; }
  bool MayPass() const { return used_bytes_ - passed_bytes_ + first_bytes_ > capacity_bytes_; }
  // When the first last came nearer to its turn.
  Clock::time_point moved_at() const { return moved_at_; }

 private:
  size_t capacity_bytes_;
  size_t used_bytes_ = 0;
  size_t passed_bytes_ = 0;  // The part of that which was taken in this era.
  const void* first_ = nullptr;
  size_t first_bytes_ = 0;
  uint64_t era_ = 0;
  Clock::time_point moved_at_;
};

}  // namespace fovea::server
