#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace fovea::server {

// The lock around some waiters. It has them reviewed after every change, and a few times a second
// for as long as any is left, since some of their rules go by time. Any thread may call it.
class WaitingRoom {
 public:
  using Wake = std::function<void()>;
  using Wakes = std::vector<Wake>;
  // Runs under the lock, lists those to wake once that is released, and says whether any still
  // wait.
  using Review = std::function<bool(Wakes&)>;

  // Holds the lock, and ends with a review.
  class Change {
   public:
    explicit Change(WaitingRoom& room) : room_(room), lock_(room.mutex_) {}
    Change(const Change&) = delete;
    Change& operator=(const Change&) = delete;
    ~Change() { room_.ReviewAndUnlock(lock_); }

   private:
    WaitingRoom& room_;
    std::unique_lock<std::mutex> lock_;
  };

  explicit WaitingRoom(Review review);
  WaitingRoom(const WaitingRoom&) = delete;
  WaitingRoom& operator=(const WaitingRoom&) = delete;
  ~WaitingRoom();

  // For what changes nothing that a waiter could gain by.
  std::unique_lock<std::mutex> Lock() const { return std::unique_lock(mutex_); }

 private:
  void ReviewAndUnlock(std::unique_lock<std::mutex>& lock) noexcept;
  void ReviewInTime();

  Review review_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  bool occupied_ = false;
  bool asleep_ = false;
  bool stopping_ = false;
  std::thread thread_{&WaitingRoom::ReviewInTime, this};
};

}  // namespace fovea::server
