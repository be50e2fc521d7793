#include "fovea/pool/pool.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "fovea/pool/fair_queue.h"
#include "fovea/pool/lanes.h"

namespace fovea::pool {
namespace {

constexpr int kReopenAttempts = 3;
constexpr Seconds kLeastStartTimeout{600};  // A first start compiles every kernel.
constexpr Seconds kKeepAfterHugeJob{3};     // So that a run of them allocates once.
constexpr Clock::time_point kNever = Clock::time_point::max();

struct Slot;

struct Entry {
  std::shared_ptr<const Job> job;
  Pool::Done done;
  const Slot* faulted_on = nullptr;
  bool ran_out_of_memory = false;

  bool failed_before() const { return faulted_on != nullptr || ran_out_of_memory; }
};

struct Worker {
  std::thread thread;
  std::vector<Entry> entries;             // What it is running.
  Clock::time_point hung_after = kNever;  // Set while it is inside the driver.
  Clock::time_point give_back_at = kNever;
  size_t held_bytes = 0;
  bool abandoned = false;
  bool exited = false;
};

// A device's place in the pool.
struct Slot {
  DeviceStatus status;
  std::shared_ptr<Lanes> lanes;
  std::vector<Worker> workers;
  size_t running = 0;
  bool claimed = false;  // One job has the whole device, or is waiting for it.
  int failed_reopenings = 0;
  Clock::time_point reopen_at;
  Clock::time_point busy_since;

  bool healthy() const { return status.state == DeviceState::kHealthy; }
  bool dead() const { return status.state == DeviceState::kDead; }
  size_t share_bytes() const { return status.member.budget_bytes / workers.size(); }
  bool Suits(const Entry& entry) const {
    return !dead() && entry.faulted_on != this &&
           entry.job->device_bytes <= status.member.budget_bytes;
  }
};

}  // namespace

// One mutex guards everything. It is never held inside the driver or a job's `done`.
class Pool::Impl : public std::enable_shared_from_this<Impl> {
 public:
  explicit Impl(PoolSettings settings)
      : settings_(std::move(settings)), slots_(settings_.members.size()) {
    for (size_t i = 0; i < slots_.size(); ++i) {
      slots_[i].status.member = settings_.members[i];
      slots_[i].workers.resize(settings_.members[i].lanes);
    }
  }

  void Start() {
    for (Slot& slot : slots_) {
      for (size_t lane = 0; lane < slot.workers.size(); ++lane) {
        slot.workers[lane].thread = std::thread(&Impl::Work, shared_from_this(), &slot, lane);
      }
    }
    watchdog_ = std::thread(&Impl::Watch, this);
  }

  void Stop() {
    Lock lock(mutex_);
    stopping_ = true;
    FailStrandedJobs(lock);
    for (Slot& slot : slots_) {
      for (Worker& worker : slot.workers) {
        changed_.wait(lock, [&] { return worker.exited || worker.abandoned; });
        worker.abandoned ? worker.thread.detach() : worker.thread.join();
      }
    }
    stopped_ = true;
    watch_.notify_one();
    lock.unlock();
    watchdog_.join();
  }

 private:
  friend class Pool;
  using Lock = std::unique_lock<std::mutex>;

  static void Finish(Lock& lock, Entry entry, Completion completion) {
    lock.unlock();
    entry.job.reset();
    std::exchange(entry.done, nullptr)(std::move(completion));
    lock.lock();
  }

  bool CanRun(const Entry& entry) const {
    return !stopping_ && std::ranges::any_of(slots_, [&](auto& slot) { return slot.Suits(entry); });
  }

  // Queues the job, or ends it with `otherwise` if no device is left for it.
  void Queue(Lock& lock, Entry entry, Completion otherwise) {
    if (!CanRun(entry)) return Finish(lock, std::move(entry), std::move(otherwise));
    const uint64_t caller = entry.job->caller->id();
    queue_.Push(caller, std::move(entry));
    changed_.notify_all();
  }

  Completion Unavailable() const {
    return {Error(Reason::kUnavailable, stopping_ ? "the server is stopping"
                                                  : "no usable device is left for this image")};
  }

  void FailStrandedJobs(Lock& lock) {
    changed_.notify_all();
    while (auto entry = queue_.Pop([&](const Entry& each) { return !CanRun(each); })) {
      Finish(lock, std::move(*entry), Unavailable());
    }
  }

  void SetState(Slot& slot, DeviceState state, std::string cause) {
    slot.status.state = state;
    slot.status.cause = std::move(cause);
    slot.reopen_at = After(settings_.quarantine * std::pow(4, slot.failed_reopenings));
    if (settings_.on_change) settings_.on_change(slot.status);
    changed_.notify_all();
  }

  void Work(Slot* slot, size_t lane) {
    Lock lock(mutex_);
    const auto suits = [&](const Entry& entry) { return slot->Suits(entry); };
    const Clock::time_point& give_back_at = slot->workers[lane].give_back_at;
    while (!stopping_ && !slot->dead()) {
      const bool available = slot->healthy() && !slot->claimed;
      if (available && Clock::now() >= give_back_at) {
        GiveBack(lock, *slot, lane);
      } else if (auto entry = available ? queue_.Pop(suits) : std::nullopt) {
        Take(lock, *slot, lane, std::move(*entry));
      } else if (available && give_back_at != kNever) {
        changed_.wait_until(lock, give_back_at);
      } else if (slot->healthy() || lane != 0 || slot->running != 0) {
        changed_.wait(lock);
      } else if (Clock::now() < slot->reopen_at) {
        changed_.wait_until(lock, slot->reopen_at);
      } else {
        Open(lock, *slot);
      }
    }
    slot->workers[lane].exited = true;
    changed_.notify_all();
  }

  // Calls the driver under the watchdog's eye. False if the watchdog gave up on it meanwhile.
  bool CallDriver(Lock& lock, Worker& worker, Seconds timeout, const std::function<void()>& call) {
    worker.hung_after = After(timeout);
    if (worker.hung_after < watching_until_) watch_.notify_one();
    lock.unlock();
    call();
    lock.lock();
    worker.hung_after = kNever;
    return !worker.abandoned;
  }

  void Open(Lock& lock, Slot& slot) {
    const bool first = slot.status.state == DeviceState::kStarting;
    const Seconds timeout = std::max(settings_.timeout, first ? kLeastStartTimeout : Seconds(0));
    std::shared_ptr<Lanes> lanes = std::move(slot.lanes);
    std::string failure;
    const bool returned = CallDriver(lock, slot.workers[0], timeout, [&] {
      try {
        lanes.reset();  // A fault may have lost the old context.
        lanes = std::make_shared<Lanes>(slot.status.member.info, settings_.device,
                                        slot.workers.size(), slot.share_bytes());
        if (settings_.self_test || !first) lanes->SelfTest();
      } catch (const std::exception& error) {
        failure = error.what();
        lanes.reset();
      }
    });
    slot.lanes = std::move(lanes);  // Even if it came too late: closing it would call the driver.
    if (!returned) return;
    for (Worker& worker : slot.workers) worker.held_bytes = 0;
    if (slot.lanes) {
      slot.failed_reopenings = 0;
      SetState(slot, DeviceState::kHealthy, "");
    } else if (!first && ++slot.failed_reopenings < kReopenAttempts) {
      SetState(slot, DeviceState::kQuarantined, failure);
    } else {
      SetState(slot, DeviceState::kDead, failure);
      FailStrandedJobs(lock);
    }
  }

  // It counts as running, so that no other thread touches the lane meanwhile.
  void GiveBack(Lock& lock, Slot& slot, size_t lane) {
    Worker& worker = slot.workers[lane];
    Lanes& lanes = *slot.lanes;
    worker.give_back_at = kNever;
    if (slot.running++ == 0) slot.busy_since = Clock::now();
    CallDriver(lock, worker, settings_.timeout, [&] { lanes.GiveBack(lane); });
    if (--slot.running == 0) slot.status.busy += Clock::now() - slot.busy_since;
    worker.held_bytes = 0;
    changed_.notify_all();
  }

  void Take(Lock& lock, Slot& slot, size_t lane, Entry entry) {
    const bool whole = entry.ran_out_of_memory || entry.job->device_bytes > slot.share_bytes();
    if (whole) {
      slot.claimed = true;
      changed_.wait(lock, [&] { return slot.running == 0 || !slot.healthy(); });
    }
    if (std::optional<Error> gone = entry.job->caller->WhyGone()) {
      Finish(lock, std::move(entry), {*gone});
    } else if (!slot.healthy()) {
      Queue(lock, std::move(entry), Unavailable());
    } else {
      Run(lock, slot, lane, WithCompany(slot, std::move(entry), whole), whole);
    }
    if (whole) slot.claimed = false;
    if (whole || slot.claimed || !slot.healthy()) changed_.notify_all();
  }

  // The job, and those like it that are already waiting and can share its launches. A second
  // chance is taken alone, or a job that faults devices would take its company down twice.
  std::vector<Entry> WithCompany(const Slot& slot, Entry entry, bool whole) {
    const Job& job = *entry.job;
    const bool alone = whole || entry.failed_before() || queue_.size() == 0;
    const size_t most = alone ? 1 : slot.lanes->MostTogether(job);
    const auto can_join = [&](const Entry& other) {
      return AreAlike(job, *other.job) && slot.Suits(other) && !other.failed_before() &&
             !other.job->caller->WhyGone();
    };
    std::vector<Entry> entries;
    entries.push_back(std::move(entry));
    while (entries.size() < most) {
      std::optional<Entry> other = queue_.Pop(can_join);
      if (!other) break;
      entries.push_back(std::move(*other));
    }
    return entries;
  }

  void Run(Lock& lock, Slot& slot, size_t lane, std::vector<Entry> entries, bool whole) {
    Worker& worker = slot.workers[lane];
    Jobs jobs;
    for (const Entry& entry : entries) jobs.push_back(entry.job);
    Lanes& lanes = *slot.lanes;
    const bool huge = lanes.IsHuge(*jobs[0]);
    worker.entries = std::move(entries);
    if (slot.running++ == 0) slot.busy_since = Clock::now();
    slot.status.jobs += jobs.size();

    std::vector<Completion> completions;
    const bool returned = CallDriver(lock, worker, settings_.timeout * jobs[0]->patience, [&] {
      completions = lanes.Run(lane, jobs, whole);
      jobs.clear();
    });
    if (!returned) return;
    if (whole) {
      for (Worker& each : slot.workers) each.held_bytes = 0;
    }
    worker.held_bytes = lanes.held_bytes(lane);
    if (huge) worker.give_back_at = After(kKeepAfterHugeJob);
    Conclude(lock, slot, worker, std::move(completions));
  }

  // Ends the worker's jobs, or gives them their second chance. They succeed or fail together.
  void Conclude(Lock& lock, Slot& slot, Worker& worker, std::vector<Completion> completions) {
    std::vector<Entry> entries = std::exchange(worker.entries, {});
    if (entries.empty()) return;
    if (--slot.running == 0) slot.status.busy += Clock::now() - slot.busy_since;

    const auto* error = std::get_if<Error>(&completions[0].result);
    const bool fault = error != nullptr && error->reason() == Reason::kDeviceFault;
    const bool no_memory = error != nullptr && error->reason() == Reason::kOutOfMemory;
    if (fault) ++slot.status.faults;
    if (fault && slot.healthy()) SetState(slot, DeviceState::kQuarantined, error->what());

    for (size_t i = 0; i < entries.size(); ++i) {
      Entry& entry = entries[i];
      if ((fault && std::exchange(entry.faulted_on, &slot) == nullptr) ||
          (no_memory && !std::exchange(entry.ran_out_of_memory, true))) {
        Queue(lock, std::move(entry), std::move(completions[i]));
      } else {
        Finish(lock, std::move(entry), std::move(completions[i]));
      }
    }
  }

  void Watch() {
    Lock lock(mutex_);
    while (!stopped_) {
      Slot* first = nullptr;
      watching_until_ = kNever;
      for (Slot& slot : slots_) {
        for (const Worker& worker : slot.workers) {
          if (worker.abandoned || worker.hung_after >= watching_until_) continue;
          watching_until_ = worker.hung_after;
          first = &slot;
        }
      }
      if (first == nullptr) {
        watch_.wait(lock);
      } else if (Clock::now() < watching_until_) {
        watch_.wait_until(lock, watching_until_);
      } else {
        GiveUp(lock, *first);
      }
    }
  }

  // OpenCL cannot stop a kernel, so the device and the threads that wait for it are written off.
  void GiveUp(Lock& lock, Slot& slot) {
    const std::string& name = slot.status.member.info.name;
    const Error hang(Reason::kDeviceFault, fmt::format("{} stopped answering", name));
    for (Worker& worker : slot.workers) worker.abandoned |= worker.hung_after != kNever;
    SetState(slot, DeviceState::kDead, hang.what());
    for (Worker& worker : slot.workers)
      Conclude(lock, slot, worker, std::vector(worker.entries.size(), Completion{hang, name}));
    FailStrandedJobs(lock);
  }

  const PoolSettings settings_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::condition_variable watch_;
  std::vector<Slot> slots_;
  FairQueue<Entry> queue_;
  std::thread watchdog_;
  Clock::time_point watching_until_ = kNever;
  bool stopping_ = false;
  bool stopped_ = false;
};

std::string_view NameOf(DeviceState state) {
  if (state == DeviceState::kStarting) return "starting";
  if (state == DeviceState::kHealthy) return "healthy";
  return state == DeviceState::kQuarantined ? "quarantined" : "dead";
}

Pool::Pool(PoolSettings settings) : impl_(std::make_shared<Impl>(std::move(settings))) {
  impl_->Start();
}

Pool::~Pool() { impl_->Stop(); }

size_t Pool::largest_budget_bytes() const {
  size_t most = 0;
  for (const Member& member : impl_->settings_.members) most = std::max(most, member.budget_bytes);
  return most;
}

void Pool::RequireRoom(size_t device_bytes) const {
  const size_t most = largest_budget_bytes();
  if (device_bytes <= most) return;
  throw Error(Reason::kLimitExceeded,
              fmt::format("the image needs {} MiB of device memory but the budget is {} MiB; "
                          "shrink it with max_size, or raise the server's --device-memory",
                          (device_bytes >> 20) + 1, most >> 20));
}

void Pool::Submit(Job job, Done done) {
  Entry entry{std::make_shared<const Job>(std::move(job)), std::move(done)};
  Impl::Lock lock(impl_->mutex_);
  if (impl_->queue_.size() >= impl_->settings_.max_queued_jobs) {
    return Impl::Finish(lock, std::move(entry), {Error(Reason::kOverloaded, "the queue is full")});
  }
  impl_->Queue(lock, std::move(entry), impl_->Unavailable());
}

void Pool::Withdraw(const Caller& caller) {
  Impl::Lock lock(impl_->mutex_);
  for (Entry& entry : impl_->queue_.Remove(caller.id())) {
    Impl::Finish(lock, std::move(entry),
                 {caller.WhyGone().value_or(Error(Reason::kCancelled, "the job was withdrawn"))});
  }
}

HostBlock Pool::AllocateHost(size_t bytes) const {
  Impl::Lock lock(impl_->mutex_);
  const auto slot = std::ranges::find_if(impl_->slots_, &Slot::healthy);
  std::optional<opencl::Device> device;
  if (slot != impl_->slots_.end()) device = slot->lanes->device();
  lock.unlock();
  try {
    return device ? device->AllocateHost(bytes) : AllocateOnHeap(bytes);
  } catch (const Error&) {
    return AllocateOnHeap(bytes);  // It gives the same features, with a slower upload.
  }
}

std::vector<DeviceStatus> Pool::devices() const {
  const std::lock_guard lock(impl_->mutex_);
  std::vector<DeviceStatus> statuses;
  for (const Slot& slot : impl_->slots_) {
    DeviceStatus& status = statuses.emplace_back(slot.status);
    if (slot.running != 0) status.busy += Clock::now() - slot.busy_since;
    for (const Worker& worker : slot.workers) status.held_bytes += worker.held_bytes;
  }
  return statuses;
}

size_t Pool::healthy_lanes() const {
  const std::lock_guard lock(impl_->mutex_);
  size_t lanes = 0;
  for (const Slot& slot : impl_->slots_) lanes += slot.healthy() ? slot.workers.size() : 0;
  return lanes;
}

size_t Pool::queued_jobs() const {
  const std::lock_guard lock(impl_->mutex_);
  return impl_->queue_.size();
}

}  // namespace fovea::pool
