#include "fovea/pipeline/decoders.h"

#include <unistd.h>

#include <optional>
#include <tuple>
#include <utility>

namespace fovea::server {

Decoders::Decoders(size_t threads) : most_running_(threads) {
  while (threads_.size() <= threads) threads_.emplace_back(&Decoders::Work, this);
}

Decoders::~Decoders() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void Decoders::Submit(const pool::Caller& caller, bool is_short, std::function<void()> work) {
  {
    const std::lock_guard lock(mutex_);
    queue_.Push(caller.id(), {is_short, std::move(work)});
  }
  changed_.notify_one();
}

void Decoders::Withdraw(const pool::Caller& caller) {
  std::unique_lock lock(mutex_);
  const auto items = queue_.Remove(caller.id());
  lock.unlock();
  for (const Item& item : items) item.work();
}

size_t Decoders::queued() const {
  const std::lock_guard lock(mutex_);
  return queue_.size();
}

void Decoders::Work() {
  // Decoders fill every core. The threads of sockets and lanes work in short bursts, and decoders
  // run dry if those must queue behind them. On Linux a thread has its own priority.
  constexpr int kNiceness = 5;
  std::ignore = nice(kNiceness);
  std::unique_lock lock(mutex_);
  while (!stopping_ || queue_.size() != 0) {
    const bool full = running_ >= most_running_ && !stopping_;
    std::optional<Item> item;
    if (!full || running_long_ != 0) {
      item = queue_.Pop([&](const Item& each) {
        return each.is_short || running_long_ < most_running_ || stopping_;
      });
    }
    if (!item) {
      changed_.wait(lock);
      continue;
    }
    ++running_;
    if (!item->is_short && ++running_long_ == 1) changed_.notify_one();
    lock.unlock();
    std::exchange(item->work, nullptr)();
    lock.lock();
    --running_;
    if (!item->is_short) --running_long_;
  }
}

}  // namespace fovea::server
