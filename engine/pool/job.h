#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "fovea/core/error.h"
#include "fovea/core/features.h"
#include "fovea/core/input.h"
#include "fovea/core/matches.h"
#include "fovea/core/options.h"

namespace fovea::pool {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

// `span` from now.
Clock::time_point After(Seconds span);

// Whoever waits for some jobs. Callers take turns in every queue. Any thread may call it.
class Caller {
 public:
  explicit Caller(Clock::time_point deadline = Clock::time_point::max());

  uint64_t id() const { return id_; }
  void Cancel() { cancelled_ = true; }

  // Why its work is no longer wanted, if it is not.
  std::optional<Error> WhyGone() const;

 private:
  uint64_t id_;
  Clock::time_point deadline_;
  std::atomic<bool> cancelled_ = false;
};

// Two sets of descriptors to match.
struct Pair {
  Descriptors query;
  Descriptors train;
  MatchOptions options;
};

// One extraction, or one pair's matching.
struct Job {
  std::shared_ptr<const Caller> caller;
  ExtractInput input;
  std::shared_ptr<const void> input_storage;  // A hung device may read the input at any later time.
  ExtractOptions options;
  std::optional<Pair> pair;  // In place of `input` and `options`.
  size_t device_bytes = 0;   // From EstimateMemory; the job keeps within it.
  double patience = 1;       // Multiplies the pool's timeout, for a job that is known to be long.
};

struct Completion {
  std::variant<Features, std::vector<Match>, Error> result;
  std::string device;  // Empty if the job reached none.
  Seconds compute{};
};

// The exception that is being handled, as an Error. Call it only inside a catch block.
Error CurrentError();

}  // namespace fovea::pool
