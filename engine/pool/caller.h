#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>

#include "fovea/core/error.h"

namespace fovea::pool {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr Clock::time_point kNever = Clock::time_point::max();

// `span` from now.
Clock::time_point After(Seconds span);

// Whoever waits for some tasks. Callers take turns in every queue. Any thread may call it.
class Caller {
 public:
  explicit Caller(Clock::time_point deadline = kNever);

  uint64_t id() const { return id_; }
  void Cancel() { cancelled_ = true; }

  // Why its work is no longer wanted, if it is not.
  std::optional<Error> WhyGone() const;

 private:
  uint64_t id_;
  Clock::time_point deadline_;
  std::atomic<bool> cancelled_ = false;
};

// The exception that is being handled, as an Error. Call it only inside a catch block.
Error CurrentError();

}  // namespace fovea::pool
