#include "fovea/client/internal/retry.h"

#include <fmt/core.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <random>
#include <utility>

namespace fovea::client::internal {
namespace {

constexpr unsigned kMostFaults = 2;
// The first loss befalls all that a server had, and the second may be one more restart.
constexpr unsigned kMostLosses = 3;

milliseconds RetryDelay(const RetrySettings& settings, unsigned retries,
                        milliseconds server_delay) {
  constexpr unsigned kMostDoublings = 20;
  const milliseconds backoff = std::min(
      settings.first_delay * (1U << std::min(retries, kMostDoublings)), settings.max_delay);
  const milliseconds least = std::max({backoff, server_delay, milliseconds(0)});
  std::random_device random;
  return least + milliseconds(std::uniform_int_distribution<int64_t>(0, least.count() / 4)(random));
}

}  // namespace

std::optional<milliseconds> Backoff::After(const TransientError& cause,
                                           const RetrySettings& settings) {
  if (cause.is_overload()) {
    retries_ = 0;
    return RetryDelay(settings, overloads_++, cause.server_delay());
  }
  if (retries_ >= settings.max_retries) return std::nullopt;
  return RetryDelay(settings, retries_++, cause.server_delay());
}

std::optional<Error> Suspicion::Add(const TransientError& cause) {
  if (cause.reason() == Reason::kDeviceFault && ++faults_ >= kMostFaults) {
    return GiveUp(cause, faults_ - 1);
  }
  if (!cause.is_loss() || ++losses_ < kMostLosses) return std::nullopt;
  // Not kUnavailable, which would invite the caller to try another server.
  return Error(Reason::kInternal,
               fmt::format("the request may be crashing servers, so it is not sent again: {} "
                           "connections broke while it was in flight (last: {})",
                           kMostLosses, cause.what()));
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
  if (call_.cancelled.stop_requested()) throw GiveUp(error, backoff_.retries());
  // A server may close an idle connection, which shows only when it is next used.
  if (error.is_loss() && !std::exchange(has_reconnected_, true)) return;
  const std::optional<milliseconds> delay = backoff_.After(error, settings_);
  if (!delay) throw GiveUp(error, backoff_.retries());
  if (call_.deadline && Clock::now() + *delay >= *call_.deadline) {
    throw Error(Reason::kDeadlineExceeded,
                fmt::format("the timeout leaves no time to try again: {}", error.what()));
  }
  if (settings_.on_retry) settings_.on_retry(error, *delay);
  Sleep(*delay, call_.cancelled);
}

}  // namespace fovea::client::internal
