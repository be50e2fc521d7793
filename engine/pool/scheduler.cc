#include "fovea/pool/scheduler.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace fovea::pool {
namespace {

constexpr Seconds kLeastStartTimeout{600};  // A first start compiles every kernel.
// Stopping a task costs the lane its buffers, so one that has only just begun runs on.
constexpr Seconds kLeastStoppedTask{0.02};
// An ordinary task that has had to wait for its kernels to be built takes fewer than this.
constexpr int kLeastLongSteps = 4;

Completion Failure(Error error) { return {{.error = std::move(error)}}; }

Completion TooLate() {
  return Failure({Reason::kOverloaded,
                  "long work keeps the server's devices for more than --max-queue-wait; retry "
                  "after the delay, or add servers"});
}

void ThrowIfUnwanted(const Batch& batch) {
  std::optional<Error> gone;
  for (const auto& task : batch) {
    gone = task->caller->WhyGone();
    if (!gone) return;
  }
  throw Error(gone.value());
}

}  // namespace

Scheduler::Scheduler(PoolSettings settings) : settings_(std::move(settings)) {
  for (const Member& member : settings_.members) {
    slots_.emplace_back(slots_.size(), member, settings_.quarantine);
  }
}

void Scheduler::Start() {
  for (Slot& slot : slots_) {
    for (size_t lane = 0; lane < slot.workers.size(); ++lane) {
      slot.workers[lane].thread = std::thread(&Scheduler::Work, shared_from_this(), &slot, lane);
    }
  }
}

void Scheduler::Stop() {
  Lock lock(mutex_);
  stopping_ = true;
  FailStranded(lock);
  for (Slot& slot : slots_) {
    for (Worker& worker : slot.workers) {
      changed_.wait(lock, [&] { return worker.exited || worker.abandoned; });
      worker.abandoned ? worker.thread.detach() : worker.thread.join();
    }
  }
}

std::optional<Placement> Scheduler::Place(const Cost& cost) {
  const std::lock_guard lock(mutex_);
  const auto load = [](const Slot& slot) {
    return std::pair(slot.RunsLongWork(), slot.placed_tasks() / slot.member.lanes);
  };
  Slot* best = nullptr;
  for (Slot& slot : slots_) {
    if (!slot.health.healthy() || cost.device_bytes > slot.member.budget_bytes) continue;
    if (best == nullptr || load(slot) < load(*best)) best = &slot;
  }
  if (best == nullptr) return std::nullopt;
  if (best->reclaimer.due(0) == kNever) NotifyAll();
  best->reclaimer.NoteActivity();
  return Placement{best->index, best->lanes->device(), best->token};
}

void Scheduler::Submit(Entry entry) {
  Lock lock(mutex_);
  if (queue_.size() >= settings_.max_queued_tasks) {
    return Finish(lock, std::move(entry), Failure({Reason::kOverloaded, "the queue is full"}));
  }
  if (!CanRun(entry)) return Finish(lock, std::move(entry), Unavailable());
  Queue(lock, std::move(entry), {});
}

void Scheduler::Withdraw(const Caller& caller) {
  Lock lock(mutex_);
  for (Entry& entry : queue_.Remove(caller.id())) {
    Finish(lock, std::move(entry),
           Failure(caller.WhyGone().value_or(Error(Reason::kCancelled, "the task was withdrawn"))));
  }
}

std::vector<DeviceStatus> Scheduler::devices() const {
  const std::lock_guard lock(mutex_);
  std::vector<DeviceStatus> statuses(slots_.size());
  std::ranges::transform(slots_, statuses.begin(), &Slot::Status);
  return statuses;
}

size_t Scheduler::healthy_lanes() const {
  const std::lock_guard lock(mutex_);
  size_t lanes = 0;
  for (const Slot& slot : slots_) lanes += slot.health.healthy() ? slot.member.lanes : 0;
  return lanes;
}

size_t Scheduler::queued_tasks() const {
  const std::lock_guard lock(mutex_);
  return queue_.size();
}

void Scheduler::NotifyAll() {
  changed_.notify_all();
  const auto concerns_spare = [](const Slot& slot) {
    return slot.RunsLongWork() || slot.health.dead();
  };
  if (stopping_ || std::ranges::any_of(slots_, concerns_spare)) spare_changed_.notify_all();
}

void Scheduler::Finish(Lock& lock, Entry entry, Completion completion) {
  lock.unlock();
  entry.task.reset();
  std::exchange(entry.done, nullptr)(std::move(completion));
  lock.lock();
}

bool Scheduler::CanRun(const Entry& entry) const {
  return !stopping_ && std::ranges::any_of(slots_, [&](auto& slot) { return slot.Suits(entry); });
}

// Queues the task, or ends it with `otherwise` if no device is left for it.
void Scheduler::Queue(Lock& lock, Entry entry, Completion otherwise) {
  if (!CanRun(entry)) return Finish(lock, std::move(entry), std::move(otherwise));
  const uint64_t caller = entry.task->caller->id();
  queue_.Push(caller, std::move(entry));
  NotifyAll();
}

Completion Scheduler::Unavailable() const {
  return Failure({Reason::kUnavailable,
                  stopping_ ? "the server is stopping" : "no usable device is left for this work"});
}

void Scheduler::FailStranded(Lock& lock) {
  NotifyAll();
  while (auto entry = queue_.Pop([&](const Entry& each) { return !CanRun(each); })) {
    Finish(lock, std::move(*entry), Unavailable());
  }
}

// A task goes to the device that its input is pinned for, unless that would leave another idle or
// the task waiting for long.
std::optional<Entry> Scheduler::Next(const Slot& slot, size_t lane) {
  if (slot.IsSpare(lane))
    return queue_.Pop([&](const Entry& each) { return slot.FitsSpare(each); });
  const auto other_home = [&](const Entry& entry) -> const Slot* {
    const std::optional<Placement>& placement = entry.task->placement;
    if (!placement || placement->index == slot.index) return nullptr;
    const Slot& home = slots_[placement->index];
    return home.IsOpen(0) && home.Suits(entry) && !home.RunsLongWork() ? &home : nullptr;
  };
  std::optional<Entry> own = queue_.Pop(
      [&](const Entry& each) { return slot.Suits(each) && other_home(each) == nullptr; });
  if (own) return own;
  return queue_.Pop(
      [&](const Entry& each) { return slot.Suits(each) && !other_home(each)->HasIdleLane(); });
}

// The task, and those like it that are already waiting and can share its launches. Each takes the
// room of the largest, which thus bounds their number. A second chance is taken alone, or a task
// that faults devices would take its company down twice.
std::vector<Entry> Scheduler::CollectBatch(const Slot& slot, size_t lane, Entry first) {
  const Task& task = *first.task;
  const bool alone = slot.IsSpare(lane) || first.failed_before() || queue_.size() == 0;
  size_t most = alone ? 1 : slot.lanes->MostTogether(task);
  std::vector<Entry> entries;
  const auto can_join = [&](const Entry& other) {
    const std::optional<Placement>& placement = other.task->placement;
    return (!placement || placement->index == slot.index) && task.CanRunWith(*other.task) &&
           slot.Suits(other) && !other.failed_before() && !other.task->caller->WhyGone() &&
           entries.size() < slot.lanes->MostTogether(*other.task);
  };
  entries.push_back(std::move(first));
  while (entries.size() < most) {
    std::optional<Entry> other = queue_.Pop(can_join);
    if (!other) break;
    most = std::min(most, slot.lanes->MostTogether(*other->task));
    entries.push_back(std::move(*other));
  }
  return entries;
}

void Scheduler::Work(Slot* slot, size_t lane) {
  Lock lock(mutex_);
  while (!stopping_ && !slot->health.dead()) {
    const bool open = slot->IsOpen(lane);
    const bool reopens = !slot->health.healthy() && lane == 0 && slot->running == 0;
    const Clock::time_point due = reopens ? slot->health.open_at()
                                  : open  ? slot->reclaimer.due(lane)
                                          : kNever;
    if (Clock::now() >= due) {
      reopens ? Open(lock, *slot) : GiveBack(lock, *slot, lane);
    } else if (auto entry = open ? Next(*slot, lane) : std::nullopt) {
      Take(lock, *slot, lane, std::move(*entry));
    } else if (due != kNever) {
      changed_.wait_until(lock, due);
    } else {
      (slot->IsSpare(lane) ? spare_changed_ : changed_).wait(lock);
    }
  }
  slot->workers[lane].exited = true;
  NotifyAll();
}

// Calls the driver under the watchdog's eye. False if the watchdog gave up on it meanwhile.
bool Scheduler::CallDriver(Lock& lock, Slot& slot, size_t lane, Seconds timeout,
                           const std::function<void(Watchdog::Watch&)>& call) {
  Worker& worker = slot.workers[lane];
  const uint64_t number = worker.driver_call = ++driver_calls_;
  // Other lanes may have been leaving the queued tasks to this one.
  if (queue_.size() != 0 && (slots_.size() > 1 || slot.RunsLongWork())) NotifyAll();
  lock.unlock();
  {
    Watchdog::Watch watch(watchdog_, timeout,
                          [this, &slot, lane, number] { OnHang(slot, lane, number); });
    call(watch);
  }
  lock.lock();
  worker.driver_call = 0;
  worker.runs_long = false;
  return !worker.abandoned;
}

void Scheduler::Open(Lock& lock, Slot& slot) {
  const bool first = slot.health.state() == DeviceState::kStarting;
  const Seconds timeout = std::max(settings_.timeout, first ? kLeastStartTimeout : Seconds(0));
  std::shared_ptr<Lanes> lanes = std::move(slot.lanes);
  std::string failure;
  const bool returned = CallDriver(lock, slot, 0, timeout, [&](Watchdog::Watch&) {
    try {
      lanes.reset();  // A fault may have lost the old context.
      lanes = std::make_shared<Lanes>(slot.member, settings_, settings_.test_at_start || !first);
    } catch (const std::exception& error) {
      failure = error.what();
    }
  });
  slot.lanes = std::move(lanes);  // Even if it came too late: closing it would call the driver.
  if (!returned) return;
  slot.lanes ? slot.health.OnOpened() : slot.health.OnFailedToOpen(failure);
  OnHealthChanged(slot);
  if (slot.health.dead()) FailStranded(lock);
}

// It counts as work, so that no other thread touches the lane meanwhile.
void Scheduler::GiveBack(Lock& lock, Slot& slot, size_t lane) {
  Lanes& lanes = *slot.lanes;
  const auto what = slot.reclaimer.Take(lane, lanes.pinned_bytes(), slot.placed_tasks() != 0);
  if (!what) return;
  slot.BeginWork();
  CallDriver(lock, slot, lane, settings_.timeout, [&](auto&) { lanes.GiveBack(lane, *what); });
  slot.EndWork();
  NotifyAll();
}

void Scheduler::Take(Lock& lock, Slot& slot, size_t lane, Entry entry) {
  const Tenure tenure = slot.TenureOf(entry);
  const Caller& caller = *entry.task->caller;
  const auto too_late = [&] { return slot.RunsLongWork() && entry.late(); };
  if (tenure != Tenure::kLane) {
    slot.claim = Tenure::kWhole;
    NotifyAll();
    while (slot.running != 0 && slot.health.healthy() && !caller.WhyGone() && !too_late()) {
      changed_.wait_for(lock, kShortTask / 10);
    }
    slot.claim = tenure;
  }
  if (std::optional<Error> gone = caller.WhyGone()) {
    Finish(lock, std::move(entry), Failure(*gone));
  } else if (!slot.health.healthy()) {
    Queue(lock, std::move(entry), Unavailable());
  } else if (tenure != Tenure::kLane && slot.running != 0) {
    Finish(lock, std::move(entry), TooLate());
  } else {
    Run(lock, slot, lane, CollectBatch(slot, lane, std::move(entry)), tenure);
  }
  if (tenure != Tenure::kLane) slot.claim = Tenure::kLane;
  if (tenure != Tenure::kLane || !slot.IsOpen(0)) NotifyAll();
}

void Scheduler::Run(Lock& lock, Slot& slot, size_t lane, std::vector<Entry> entries,
                    Tenure tenure) {
  Worker& worker = slot.workers[lane];
  Lanes& lanes = *slot.lanes;
  Batch batch;
  for (const Entry& entry : entries) batch.push_back(entry.task);
  const size_t bytes_before = lanes.held_bytes(lane);
  worker.entries = std::move(entries);
  slot.BeginWork();
  slot.tasks += batch.size();
  ++slot.batches;

  std::vector<Completion> completions;
  const bool returned = CallDriver(lock, slot, lane, settings_.timeout, [&](auto& watch) {
    if (const std::optional<Error> failure = WarmUpIfCold(worker, lanes, lane, *batch.front())) {
      completions.assign(batch.size(), {{.error = failure}, slot.member.info.name});
    } else {
      completions = lanes.Run(lane, batch, tenure, [&, start = Clock::now(), steps = 0]() mutable {
        watch.NoteProgress();
        const Seconds taken = Clock::now() - start;
        if (taken > kLeastStoppedTask) ThrowIfUnwanted(batch);
        if (++steps >= kLeastLongSteps && taken > kShortTask) OnLongWork(worker);
      });
    }
    batch.clear();
  });
  if (!returned) return;
  // Whoever came during long work goes before its caller's next.
  if (completions.front().compute > kShortTask)
    queue_.SendToBack(worker.entries.front().task->caller->id());
  if (!slot.IsSpare(lane)) {
    for (const Entry& entry : worker.entries)
      slot.reclaimer.NoteTask(lane, entry.task->cost, bytes_before, lanes.held_bytes(lane));
  }
  Conclude(lock, slot, worker, std::move(completions));
}

// Every lane gets the grace, because PoCL launches nothing while it compiles a kernel.
std::optional<Error> Scheduler::WarmUpIfCold(Worker& worker, Lanes& lanes, size_t lane,
                                             const Task& task) {
  if (lanes.IsWarmFor(task)) return std::nullopt;
  const Watchdog::Grace grace(watchdog_, kLeastStartTimeout);
  OnLongWork(worker);
  return lanes.WarmUpFor(lane, task);
}

// Opens the spare lane, and from the next step on sends away those who still wait past their time.
void Scheduler::OnLongWork(Worker& worker) {
  Lock lock(mutex_);
  if (!std::exchange(worker.runs_long, true)) return NotifyAll();
  while (auto entry = queue_.Pop(std::mem_fn(&Entry::late)))
    Finish(lock, std::move(*entry), TooLate());
}

// Ends the worker's tasks, or gives each that met a fault or lacked memory its second chance.
void Scheduler::Conclude(Lock& lock, Slot& slot, Worker& worker,
                         std::vector<Completion> completions) {
  std::vector<Entry> entries = std::exchange(worker.entries, {});
  if (entries.empty()) return;
  slot.EndWork();
  const auto failed_with = [](const Completion& completion, Reason reason) {
    return completion.result.error && completion.result.error->reason() == reason;
  };
  const auto fault = std::ranges::find_if(
      completions, [&](auto& each) { return failed_with(each, Reason::kDeviceFault); });
  const bool met_it_first = fault != completions.end() && slot.health.healthy();
  if (fault != completions.end()) ++slot.faults;
  if (met_it_first) {
    slot.health.OnFault(fault->result.error.value().what());
    OnHealthChanged(slot);
  }

  for (size_t i = 0; i < entries.size(); ++i) {
    Entry& entry = entries[i];
    Completion& completion = completions[i];
    const bool again = failed_with(completion, Reason::kDeviceFault)
                           ? std::exchange(entry.faulted_on, &slot) == nullptr
                           : failed_with(completion, Reason::kOutOfMemory) &&
                                 !std::exchange(entry.ran_out_of_memory, true);
    if (again) {
      Queue(lock, std::move(entry), std::move(completion));
    } else {
      completion.blamed |= met_it_first && failed_with(completion, Reason::kDeviceFault);
      Finish(lock, std::move(entry), std::move(completion));
    }
  }
}

// The device and the threads that wait for it are written off. The lane that stalled first is the
// likely cause, and if that ran a lone task, the task is blamed.
void Scheduler::OnHang(Slot& slot, size_t lane, uint64_t driver_call) {
  Lock lock(mutex_);
  if (slot.workers[lane].driver_call != driver_call || slot.health.dead()) return;
  const std::string& name = slot.member.info.name;
  const Error hang(Reason::kDeviceFault, fmt::format("{} stopped answering", name));
  for (Worker& worker : slot.workers) worker.abandoned = worker.driver_call != 0;
  slot.health.OnHang(hang.what());
  OnHealthChanged(slot);
  for (Worker& worker : slot.workers) {
    const size_t count = worker.entries.size();
    const bool blamed = &worker == &slot.workers[lane] && count == 1;
    Conclude(lock, slot, worker, std::vector(count, Completion{{.error = hang}, name, {}, blamed}));
  }
  FailStranded(lock);
}

void Scheduler::OnHealthChanged(const Slot& slot) {
  if (settings_.on_change) settings_.on_change(slot.Status());
  NotifyAll();
}

}  // namespace fovea::pool
