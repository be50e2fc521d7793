#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "fovea/pool/settings.h"
#include "fovea/pool/task.h"

namespace fovea::pool {

class Scheduler;

// Runs tasks on several devices, with a thread for each lane. Callers take turns, and tasks that
// are waiting together share their launches if they can; none waits for company. While long work
// keeps all of a device's lanes, a spare one runs other callers' short tasks between its steps.
//
// A task that meets a device fault is tried once on another device, and one that runs out of memory
// once more with a device to itself.
//
// Any thread may call it.
class Pool {
 public:
  using Done = std::function<void(Completion)>;

  // Returns at once. Tasks wait while the devices start.
  explicit Pool(PoolSettings settings);
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  // Fails the queued tasks and waits for the running ones, unless they hang.
  ~Pool();

  // The device with the most memory for one task.
  const Member& largest_member() const;

  // The least busy device that could run a task of this cost, if any is healthy.
  std::optional<Placement> Place(const Cost& cost);

  // Calls `done` exactly once, on any thread and possibly before returning. It fails the task with
  // kOverloaded when the queue is full.
  void Submit(std::shared_ptr<const Task> task, Done done);

  // Fails the caller's queued tasks now, and not when their turn comes.
  void Withdraw(const Caller& caller);

  std::vector<DeviceStatus> devices() const;
  size_t healthy_lanes() const;
  size_t queued_tasks() const;

 private:
  std::shared_ptr<Scheduler> scheduler_;
};

}  // namespace fovea::pool
