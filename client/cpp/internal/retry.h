#pragma once

#include <chrono>
#include <optional>
#include <stop_token>
#include <string>

#include "fovea/client/settings.h"
#include "fovea/core/error.h"

namespace fovea::client::internal {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

// What ends a call, with all its attempts, early.
struct Call {
  std::optional<Clock::time_point> deadline;
  std::stop_token cancelled;
};

// A failure that may pass, so that the same request is worth sending again.
class TransientError : public Error {
 public:
  TransientError(Reason reason, const std::string& message, milliseconds server_delay = {})
      : Error(reason, message), server_delay_(server_delay) {}

  milliseconds server_delay() const { return server_delay_; }

 private:
  milliseconds server_delay_;
};

// The wait after `retries` earlier ones. Up to a quarter more is added at random, so that clients
// that failed together do not return together.
milliseconds RetryDelay(const RetrySettings& settings, unsigned retries, milliseconds server_delay);

// Returns early once `cancelled` is.
void Sleep(milliseconds time, const std::stop_token& cancelled);

// `cause` as the last word after `retries` retries.
Error GiveUp(const Error& cause, unsigned retries);

// Paces the attempts of one call. One thread at a time may call it.
class Retrier {
 public:
  Retrier(RetrySettings settings, Call call)
      : settings_(std::move(settings)), call_(std::move(call)) {}

  // Returns when it is time for the next attempt, or throws an Error if there is to be none.
  void WaitOrGiveUp(const TransientError& error);

  // The server has answered, so earlier failures no longer count.
  void Reset() { retries_ = 0; }

 private:
  RetrySettings settings_;
  Call call_;
  unsigned retries_ = 0;
};

}  // namespace fovea::client::internal
