#pragma once

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "fovea/pool/caller.h"
#include "fovea/pool/fair_queue.h"

namespace fovea::server {

// The threads that decode images, at which callers take turns. One more runs only while long work
// keeps some of them, and long work never has them all. Any thread may call it.
class Decoders {
 public:
  explicit Decoders(size_t threads);
  Decoders(const Decoders&) = delete;
  Decoders& operator=(const Decoders&) = delete;
  // Runs what is still queued.
  ~Decoders();

  // `work` is called exactly once, and must not throw.
  void Submit(const pool::Caller& caller, bool is_short, std::function<void()> work);
  // Calls the queued work of a caller that has gone, which is to notice that and end at once.
  void Withdraw(const pool::Caller& caller);

  size_t threads() const { return most_running_; }
  size_t queued() const;

 private:
  struct Item {
    bool is_short = true;
    std::function<void()> work;
  };

  void Work();

  const size_t most_running_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  pool::FairQueue<Item> queue_;
  size_t running_ = 0;
  size_t running_long_ = 0;
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace fovea::server
