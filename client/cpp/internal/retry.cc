#include "fovea/client/internal/retry.h"

#include <fmt/core.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <random>

namespace fovea::client::internal {

milliseconds RetryDelay(const RetrySettings& settings, unsigned retries,
                        milliseconds server_delay) {
  constexpr unsigned kMostDoublings = 20;
  const milliseconds backoff = std::min(
      settings.first_delay * (1U << std::min(retries, kMostDoublings)), settings.max_delay);
  const milliseconds least = std::max({backoff, server_delay, milliseconds(0)});
  std::random_device random;
  return least + milliseconds(std::uniform_int_distribution<int64_t>(0, least.count() / 4)(random));
}

void Sleep(milliseconds time, const std::stop_token& cancelled) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, cancelled, time, [] { return false; });
}

Error GiveUp(const Error& cause, unsigned retries) {
  if (retries == 0) return cause;
  return {cause.reason(), fmt::format("{} (gave up after {} attempts)", cause.what(), retries + 1)};
}

void Retrier::WaitOrGiveUp(const TransientError& error) {
  if (retries_ >= settings_.max_retries || call_.cancelled.stop_requested()) {
    throw GiveUp(error, retries_);
  }
  const milliseconds delay = RetryDelay(settings_, retries_++, error.server_delay());
  if (call_.deadline && Clock::now() + delay >= *call_.deadline) {
    throw Error(Reason::kDeadlineExceeded,
                fmt::format("the timeout leaves no time to try again: {}", error.what()));
  }
  if (settings_.on_retry) settings_.on_retry(error, delay);
  Sleep(delay, call_.cancelled);
}

}  // namespace fovea::client::internal
