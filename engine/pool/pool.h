#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "fovea/core/host_memory.h"
#include "fovea/opencl/device.h"
#include "fovea/pool/job.h"

namespace fovea::pool {

// The values are those of fovea.v1.DeviceState.
enum class DeviceState {
  kStarting = 1,
  kHealthy = 2,
  kQuarantined = 3,  // It failed, and takes no work until it has been reopened and tested.
  kDead = 4,         // It hung, or could not be reopened. Only a new process tries it again.
};

// "starting", "healthy", "quarantined" or "dead".
std::string_view NameOf(DeviceState state);

// A device, and how much of it the pool may use.
struct Member {
  opencl::DeviceInfo info;
  size_t lanes = 1;
  size_t budget_bytes = 0;
};

struct DeviceStatus {
  Member member;
  DeviceState state = DeviceState::kStarting;
  std::string cause;      // Why it is quarantined or dead.
  size_t held_bytes = 0;  // What its lanes keep between jobs.
  Seconds busy{};         // Time with at least one lane at work.
  uint64_t jobs = 0;      // Those that were started on it.
  uint64_t faults = 0;
};

struct PoolSettings {
  std::vector<Member> members;
  opencl::DeviceSettings device;
  bool self_test = true;  // At the start. A quarantined device is always tested.
  size_t max_queued_jobs = 4096;
  Seconds timeout{120};      // A device that spends longer on one job has hung.
  Seconds quarantine{0.25};  // Before reopening a device; four times longer after each failure.
  // Told of each change of state, with the pool locked: it must not block or call the pool.
  std::function<void(const DeviceStatus&)> on_change;
};

// Runs jobs on several devices, with a thread for each lane. A job that meets a device fault is
// tried once on another device, and one that runs out of memory once more with a device to itself.
// Small images of one size that are waiting together share their launches; none waits for company.
//
// Any thread may call it.
class Pool {
 public:
  using Done = std::function<void(Completion)>;

  // Returns at once. Jobs wait while the devices start.
  explicit Pool(PoolSettings settings);
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  // Fails the queued jobs and waits for the running ones, unless they hang.
  ~Pool();

  // The most device memory that one job can have.
  size_t largest_budget_bytes() const;

  // Throws Error(kLimitExceeded) if no device's budget holds this much.
  void RequireRoom(size_t device_bytes) const;

  // Calls `done` exactly once, on any thread and possibly before returning. It fails the job with
  // kOverloaded when the queue is full.
  void Submit(Job job, Done done);

  // Fails the caller's queued jobs now, and not when their turn comes.
  void Withdraw(const Caller& caller);

  // Memory for a job's input: pinned if a device can provide it. Throws Error(kOutOfMemory).
  HostBlock AllocateHost(size_t bytes) const;

  std::vector<DeviceStatus> devices() const;
  size_t healthy_lanes() const;
  size_t queued_jobs() const;

 private:
  class Impl;
  std::shared_ptr<Impl> impl_;  // Shared with threads that a hung device never gives back.
};

}  // namespace fovea::pool
