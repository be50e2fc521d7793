#pragma once

#include <chrono>
#include <cstdint>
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

  // The connection broke, and the server may have had the request by then.
  static TransientError Loss(const std::string& message) {
    TransientError error(Reason::kUnavailable, message);
    error.is_loss_ = true;
    return error;
  }

  milliseconds server_delay() const { return server_delay_; }
  bool is_loss() const { return is_loss_; }
  bool is_overload() const { return reason() == Reason::kOverloaded; }

 private:
  milliseconds server_delay_;
  bool is_loss_ = false;
};

// Counts failures in a row. A full server is alive, so waiting for it uses up no retry.
class Backoff {
 public:
  // The wait before the next attempt, or nothing if the retries are used up. Up to a quarter is
  // added at random, so that clients that failed together do not return together.
  std::optional<milliseconds> After(const TransientError& cause, const RetrySettings& settings);

  unsigned retries() const { return retries_; }

 private:
  unsigned retries_ = 0;
  unsigned overloads_ = 0;
};

// What speaks for one request being the cause of device faults or of crashes. A suspect goes only
// to a server that has just answered, and with no other request beside it, so that the next
// failure is neither old news nor another request's doing.
class Suspicion {
 public:
  // Returns the request's last word if it must not be sent to any server again.
  std::optional<Error> Add(const TransientError& cause);

  bool is_suspect() const { return faults_ + losses_ > 0; }

 private:
  uint8_t faults_ = 0;
  uint8_t losses_ = 0;
};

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
  void Reset() {
    backoff_ = {};
    has_reconnected_ = false;
  }

 private:
  RetrySettings settings_;
  Call call_;
  Backoff backoff_;
  bool has_reconnected_ = false;
};

}  // namespace fovea::client::internal
