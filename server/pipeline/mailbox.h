#pragma once

#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <utility>

#include "fovea/pipeline/outcome.h"

namespace fovea::server {

// Where other threads leave a session's outcomes. No outcome is destroyed under its lock, since the
// end of a ticket may wake any session.
class Mailbox {
 public:
  explicit Mailbox(std::function<void()> wake) : wake_(std::move(wake)) {}

  void Wake() {
    const std::lock_guard lock(mutex_);
    if (wake_) wake_();
  }

  void Put(Outcome outcome) {
    const std::lock_guard lock(mutex_);
    if (!wake_) return;
    outcomes_.push_back(std::move(outcome));
    wake_();
  }

  std::optional<Outcome> Take() {
    const std::lock_guard lock(mutex_);
    if (outcomes_.empty()) return std::nullopt;
    std::optional<Outcome> outcome = std::move(outcomes_.front());
    outcomes_.pop_front();
    return outcome;
  }

  void Close() {
    std::list<Outcome> unread;
    const std::lock_guard lock(mutex_);
    wake_ = nullptr;
    unread.swap(outcomes_);
  }

 private:
  std::mutex mutex_;
  std::function<void()> wake_;
  std::list<Outcome> outcomes_;
};

}  // namespace fovea::server
