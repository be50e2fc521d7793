#include "fovea/cli/reorder_buffer.h"

#include <utility>

namespace fovea::cli {

bool ReorderBuffer::WaitForRoom(size_t index) {
  std::unique_lock lock(mutex_);
  advanced_.wait(lock, [&] { return stopped_ || index <= next_ + window_; });
  return !stopped_;
}

void ReorderBuffer::Add(size_t index, std::function<void()> task) {
  const std::lock_guard running(running_);
  waiting_.emplace(index, std::move(task));
  while (const auto turn = waiting_.extract(next_)) {
    turn.mapped()();
    const std::lock_guard lock(mutex_);
    ++next_;
    advanced_.notify_all();
  }
}

void ReorderBuffer::Stop() {
  const std::lock_guard lock(mutex_);
  stopped_ = true;
  advanced_.notify_all();
}

}  // namespace fovea::cli
