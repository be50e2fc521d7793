#pragma once

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <map>
#include <mutex>

namespace fovea::cli {

// Runs tasks 0, 1, 2 and so on in that order and one at a time, however they arrive. Any thread may
// call it.
class ReorderBuffer {
 public:
  // No more than `window` tasks will wait for an earlier one.
  explicit ReorderBuffer(size_t window) : window_(window) {}

  // To call before the work that leads to a task. Returns false once stopped.
  bool WaitForRoom(size_t index);

  // Runs the task if it is its turn, and then those that waited for it. If one throws, so does this
  // call, and no other ever runs.
  void Add(size_t index, std::function<void()> task);

  void Stop();

 private:
  const size_t window_;

  std::mutex running_;  // Held while tasks run, so that a slow one holds back those who add more.
  std::map<size_t, std::function<void()>> waiting_;

  std::mutex mutex_;
  std::condition_variable advanced_;
  size_t next_ = 0;  // Changed under both locks.
  bool stopped_ = false;
};

}  // namespace fovea::cli
