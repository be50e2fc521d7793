#include "fovea/pipeline/waiting_room.h"

#include <chrono>
#include <utility>

namespace fovea::server {

WaitingRoom::WaitingRoom(Review review) : review_(std::move(review)) {}

WaitingRoom::~WaitingRoom() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

void WaitingRoom::ReviewAndUnlock(std::unique_lock<std::mutex>& lock) noexcept {
  Wakes wakes;
  occupied_ = review_(wakes);
  if (occupied_ && asleep_) changed_.notify_one();
  lock.unlock();
  for (const Wake& wake : wakes) {
    if (wake) wake();
  }
}

void WaitingRoom::ReviewInTime() {
  constexpr std::chrono::milliseconds kInterval(50);
  while (true) {
    std::unique_lock lock(mutex_);
    asleep_ = true;
    changed_.wait(lock, [&] { return occupied_ || stopping_; });
    asleep_ = false;
    if (changed_.wait_for(lock, kInterval, [&] { return stopping_; })) return;
    ReviewAndUnlock(lock);
  }
}

}  // namespace fovea::server
