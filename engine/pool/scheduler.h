#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "fovea/pool/fair_queue.h"
#include "fovea/pool/settings.h"
#include "fovea/pool/slot.h"
#include "fovea/pool/watchdog.h"

namespace fovea::pool {

// The inside of a Pool, which explains the public functions: its queue, and the threads that take
// from it. Threads that a hung device never gives back keep it alive.
//
// One mutex guards everything. It is never held inside the driver or a task's `done`.
class Scheduler : public std::enable_shared_from_this<Scheduler> {
 public:
  explicit Scheduler(PoolSettings settings);

  void Start();
  void Stop();

  const PoolSettings& settings() const { return settings_; }
  std::optional<Placement> Place(const Cost& cost);
  void Submit(Entry entry);
  void Withdraw(const Caller& caller);
  std::vector<DeviceStatus> devices() const;
  size_t healthy_lanes() const;
  size_t queued_tasks() const;

 private:
  using Lock = std::unique_lock<std::mutex>;

  void NotifyAll();

  // The queue.
  static void Finish(Lock& lock, Entry entry, Completion completion);
  bool CanRun(const Entry& entry) const;
  void Queue(Lock& lock, Entry entry, Completion otherwise);
  Completion Unavailable() const;
  void FailStranded(Lock& lock);
  std::optional<Entry> Next(const Slot& slot, size_t lane);
  std::vector<Entry> CollectBatch(const Slot& slot, size_t lane, Entry first);

  // A lane's thread.
  void Work(Slot* slot, size_t lane);
  bool CallDriver(Lock& lock, Slot& slot, size_t lane, Seconds timeout,
                  const std::function<void(Watchdog::Watch&)>& call);
  void Open(Lock& lock, Slot& slot);
  void GiveBack(Lock& lock, Slot& slot, size_t lane);
  void Take(Lock& lock, Slot& slot, size_t lane, Entry entry);
  void Run(Lock& lock, Slot& slot, size_t lane, std::vector<Entry> entries, Tenure tenure);
  std::optional<Error> WarmUpIfCold(Worker& worker, Lanes& lanes, size_t lane, const Task& task);
  void OnLongWork(Worker& worker);

  // Failures.
  void Conclude(Lock& lock, Slot& slot, Worker& worker, std::vector<Completion> completions);
  void OnHang(Slot& slot, size_t lane, uint64_t driver_call);
  void OnHealthChanged(const Slot& slot);

  const PoolSettings settings_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::condition_variable spare_changed_;  // Apart, so that ordinary work never wakes a spare.
  std::deque<Slot> slots_;
  FairQueue<Entry> queue_;
  uint64_t driver_calls_ = 0;
  bool stopping_ = false;
  Watchdog watchdog_;  // Last, since its thread uses the rest.
};

}  // namespace fovea::pool
