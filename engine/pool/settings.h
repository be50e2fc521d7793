#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "fovea/opencl/device.h"
#include "fovea/pool/caller.h"
#include "fovea/pool/health.h"
#include "fovea/pool/workspace.h"

namespace fovea::pool {

// A device, and how much of it the pool may use.
struct Member {
  opencl::DeviceInfo info;
  size_t lanes = 1;
  size_t budget_bytes = 0;

  // What each lane may keep between tasks.
  size_t share_bytes() const { return budget_bytes / lanes; }
  // What a task that can work in parts plans with, so that short ones still fit beside it.
  size_t planning_bytes() const { return budget_bytes - budget_bytes / 16; }
};

struct DeviceStatus {
  Member member;
  DeviceState state = DeviceState::kStarting;
  std::string cause;      // Why it is quarantined or dead.
  size_t held_bytes = 0;  // What its lanes have allocated.
  Seconds busy{};         // Time with at least one lane at work.
  uint64_t tasks = 0;     // Those that were started on it.
  uint64_t batches = 0;
  uint64_t faults = 0;
};

struct PoolSettings {
  std::vector<Member> members;
  opencl::DeviceSettings device;
  // Unless it is 0, every device forms batches: of pairs, and of images up to this many pixels.
  uint32_t batch_pixels = 0;
  // Throws unless a lane gives right results. It is run on a device that is reopened after a fault.
  std::function<void(Workspace&)> self_test;
  bool test_at_start = true;
  size_t max_queued_tasks = 4096;
  Seconds timeout{120};      // A device that spends longer on one step of a task has hung.
  Seconds quarantine{0.25};  // Before reopening a device; four times longer after each failure.
  // Told of each change of state, with the pool locked: it must not block or call the pool.
  std::function<void(const DeviceStatus&)> on_change;
};

}  // namespace fovea::pool
