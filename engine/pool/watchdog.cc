#include "fovea/pool/watchdog.h"

#include <algorithm>
#include <utility>

namespace fovea::pool {

Watchdog::Watch::Watch(Watchdog& watchdog, Seconds timeout, std::function<void()> on_hang)
    : watchdog_(watchdog), timeout_(timeout), on_hang_(std::move(on_hang)) {
  const std::lock_guard lock(watchdog_.mutex_);
  watchdog_.watches_.push_back(this);
  if (watchdog_.asleep_) watchdog_.changed_.notify_one();
}

Watchdog::Watch::~Watch() {
  const std::lock_guard lock(watchdog_.mutex_);
  watchdog_.watches_.remove(this);
}

Watchdog::Grace::Grace(Watchdog& watchdog, Seconds least) : watchdog_(watchdog) {
  const std::lock_guard lock(watchdog_.mutex_);
  entry_ = watchdog_.graces_.insert(least);
}

Watchdog::Grace::~Grace() {
  const std::lock_guard lock(watchdog_.mutex_);
  watchdog_.graces_.erase(entry_);
  for (Watch* watch : watchdog_.watches_) watch->NoteProgress();
}

Watchdog::Watchdog() = default;

Watchdog::~Watchdog() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

void Watchdog::Run() {
  constexpr Seconds kTick{0.05};
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    if (watches_.empty()) {
      asleep_ = true;
      changed_.wait(lock);
      asleep_ = false;
    }
    const Clock::time_point start = Clock::now();
    if (changed_.wait_for(lock, kTick, [&] { return stopping_; })) return;
    // A tick that took much longer spans a pause of the whole process.
    if (const auto on_hang = Count(std::min<Seconds>(Clock::now() - start, 2 * kTick))) {
      lock.unlock();
      on_hang();
      lock.lock();
    }
  }
}

std::function<void()> Watchdog::Count(Seconds elapsed) {
  const Seconds least = graces_.empty() ? Seconds() : *graces_.rbegin();
  Watch* hung = nullptr;
  for (Watch* watch : watches_) {
    watch->stalled_ = watch->progressed_.exchange(false) ? Seconds() : watch->stalled_ + elapsed;
    const bool longest = hung == nullptr || watch->stalled_ > hung->stalled_;
    if (watch->stalled_ >= std::max(watch->timeout_, least) && longest) hung = watch;
  }
  if (hung == nullptr) return nullptr;
  watches_.remove(hung);
  return std::move(hung->on_hang_);
}

}  // namespace fovea::pool
