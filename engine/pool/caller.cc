#include "fovea/pool/caller.h"

#include <new>

namespace fovea::pool {
namespace {

uint64_t NextCallerId() {
  static std::atomic<uint64_t> next = 0;
  return next++;
}

}  // namespace

Clock::time_point After(Seconds span) {
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(span);
}

Caller::Caller(Clock::time_point deadline) : id_(NextCallerId()), deadline_(deadline) {}

std::optional<Error> Caller::WhyGone() const {
  if (Clock::now() >= deadline_) {
    return Error(Reason::kDeadlineExceeded, "the deadline passed before the work was done");
  }
  if (cancelled_) return Error(Reason::kCancelled, "the caller cancelled");
  return std::nullopt;
}

Error CurrentError() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {Reason::kOutOfMemory, "the server could not allocate host memory; try again"};
  } catch (const std::exception& error) {
    return {Reason::kInternal, error.what()};
  }
}

}  // namespace fovea::pool
