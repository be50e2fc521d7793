#pragma once

#include <optional>
#include <vector>

#include "fovea/load/measurement.h"

namespace fovea::load {

// The search for the highest rate within a latency bound. It climbs in quarters of a closed loop's
// throughput, which draws the latency curve, and then halves the gap below the first failure.
struct Sweep {
  double p99_bound_ms = 0;
  double closed_loop_rate = 0;
  std::vector<Measurement> steps;  // Open loops, in the order in which they ran.

  // No errors, p99 within the bound, and a throughput that kept up with the rate.
  bool Passes(const Measurement& step) const;
  // The fastest step that passed, or null.
  const Measurement* Best() const;
  // Nothing once the search is over.
  std::optional<double> NextRate() const;
};

}  // namespace fovea::load
