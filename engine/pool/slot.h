// A device's place in the pool, and the rules for what its lanes may take. The scheduler locks it.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "fovea/pool/health.h"
#include "fovea/pool/lanes.h"
#include "fovea/pool/reclaimer.h"
#include "fovea/pool/settings.h"
#include "fovea/pool/task.h"

namespace fovea::pool {

struct Slot;

// A task in the pool.
struct Entry {
  std::shared_ptr<const Task> task;
  std::function<void(Completion)> done;
  const Slot* faulted_on = nullptr;
  bool ran_out_of_memory = false;

  bool failed_before() const { return faulted_on != nullptr || ran_out_of_memory; }
  bool late() const { return !failed_before() && Clock::now() > task->start_by; }
};

// The thread of a lane.
struct Worker {
  std::thread thread;
  std::vector<Entry> entries;  // What it is running.
  bool runs_long = false;      // That has taken long, and is still making progress.
  uint64_t driver_call = 0;    // The number of the one that it is in, or 0.
  bool abandoned = false;
  bool exited = false;
};

struct Slot {
  Slot(size_t number, const Member& device, Seconds quarantine);

  // Whether the task could ever run here.
  bool Suits(const Entry& entry) const;
  // Whether it must wait for the other lanes, and then have their memory too.
  Tenure TenureOf(const Entry& entry) const;

  bool IsSpare(size_t lane) const { return lane == member.lanes; }
  bool RunsLongWork() const;
  // Whether a lane may take a task now. The spare may only while long work keeps the others.
  bool IsOpen(size_t lane) const;
  bool HasIdleLane() const;
  bool FitsSpare(const Entry& entry) const;

  size_t placed_tasks() const { return token.use_count() - 1; }
  void BeginWork();
  void EndWork();
  DeviceStatus Status() const;

  size_t index;
  Member member;
  DeviceHealth health;
  Reclaimer reclaimer;
  std::shared_ptr<Lanes> lanes;
  std::vector<Worker> workers;
  std::shared_ptr<const void> token = std::make_shared<int>();  // See Placement.
  size_t running = 0;
  Tenure claim = Tenure::kLane;  // Otherwise one task has the whole device, or is waiting for it.
  Clock::time_point busy_since;
  Seconds busy{};
  uint64_t tasks = 0;
  uint64_t batches = 0;
  uint64_t faults = 0;
};

}  // namespace fovea::pool
