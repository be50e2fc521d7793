#pragma once

#include <cstddef>
#include <functional>
#include <mutex>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "fovea/opencl/device.h"
#include "fovea/pool/reclaimer.h"
#include "fovea/pool/settings.h"
#include "fovea/pool/task.h"

namespace fovea::pool {

// How much of a device a batch has.
enum class Tenure {
  kLane,       // A lane, beside the others.
  kWhole,      // All of its memory, for which the other lanes are idle and give up theirs.
  kExclusive,  // The same, and nothing will run beside it, so that it cannot hope for more.
};

// An open device and its lanes, which stay within its budget together. After the member's own comes
// a spare lane, which keeps no memory between tasks. One thread at a time may use each lane.
class Lanes {
 public:
  // Throws an Error if the device does not open or, with `test`, fails its self-test.
  Lanes(const Member& member, const PoolSettings& settings, bool test);

  // These do not call the driver, and any thread may call them.
  const opencl::Device& device() const { return device_; }
  size_t held_bytes() const;
  size_t pinned_bytes() const;
  size_t MostTogether(const Task& task) const;

  size_t held_bytes(size_t lane) const { return lanes_[lane].workspace.device_bytes(); }
  void GiveBack(size_t lane, Reclaimer::What what);

  // Whether the task has no warm-up, or has had it here. Any thread may call it.
  bool IsWarmFor(const Task& task) const;
  // Returns the failure, if there is one.
  std::optional<Error> WarmUpFor(size_t lane, const Task& task);

  // Each task is charged an equal part of the time.
  std::vector<Completion> Run(size_t lane, const Batch& batch, Tenure tenure,
                              std::function<void()> checkpoint);

 private:
  struct Lane {
    Workspace workspace;
    std::string_view last_kind;
  };

  Member member_;
  opencl::Device device_;
  std::vector<Lane> lanes_;

  mutable std::mutex mutex_;
  std::set<WarmUp> warm_ = {nullptr};
};

}  // namespace fovea::pool
