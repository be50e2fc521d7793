#pragma once

#include <cstddef>
#include <vector>

#include "fovea/pool/settings.h"
#include "fovea/pool/task.h"

namespace fovea::pool {

// Decides when a device gives memory back to the system. Allocating takes time, so it keeps what
// ordinary tasks need. Its owner must lock it.
class Reclaimer {
 public:
  enum class What {
    kPinned,  // Host memory that is pinned and idle.
    kAll,     // The lane's buffers too.
  };

  explicit Reclaimer(const Member& member);

  // The device was given something to do, or to pin memory for.
  void NoteActivity();
  // A lane has run a task, and its buffers went from one size to the other.
  void NoteTask(size_t lane, const Cost& cost, size_t bytes_before, size_t bytes_after);

  // When the lane's thread should call Take, or kNever.
  Clock::time_point due(size_t lane) const;
  // What it is to give back now, if anything. `in_use` says that some task is meant for the device.
  std::optional<What> Take(size_t lane, size_t pinned_bytes, bool in_use);

 private:
  size_t huge_device_bytes_;
  std::vector<Clock::time_point> lanes_due_;
  Clock::time_point pinned_due_ = kNever;
};

}  // namespace fovea::pool
