#include "fovea/load/sweep.h"

#include <algorithm>

namespace fovea::load {
namespace {

constexpr double kPrecision = 0.05;
// With a generous bound a short step would pass while its queue grew.
constexpr double kKeptUp = 0.95;
constexpr size_t kMostSteps = 16;
// Down to a 32nd of the closed loop's rate, where the server is all but idle.
constexpr size_t kMostStepsWithoutPass = 4;

}  // namespace

bool Sweep::Passes(const Measurement& step) const {
  // Only whole images are sent, so a short step may offer well under its rate.
  const double offered = std::min(
      *step.plan.rate, static_cast<double>(step.plan.images()) / step.plan.duration.count());
  return step.errors() == 0 && step.latency.PercentileMs(99) <= p99_bound_ms &&
         step.images_per_second() >= kKeptUp * offered;
}

const Measurement* Sweep::Best() const {
  const Measurement* best = nullptr;
  for (const Measurement& step : steps) {
    if (Passes(step) && (best == nullptr || step.plan.rate > best->plan.rate)) best = &step;
  }
  return best;
}

std::optional<double> Sweep::NextRate() const {
  const Measurement* best = Best();
  if (closed_loop_rate <= 0 || steps.size() >= (best ? kMostSteps : kMostStepsWithoutPass)) {
    return std::nullopt;
  }
  const double passed = best ? *best->plan.rate : 0;
  std::optional<double> failed;
  for (const Measurement& step : steps) {
    if (!Passes(step) && (!failed || step.plan.rate < failed)) failed = step.plan.rate;
  }
  if (!failed) return passed + std::max(closed_loop_rate, passed) / 4;
  if (*failed - passed <= kPrecision * *failed) return std::nullopt;
  return (passed + *failed) / 2;
}

}  // namespace fovea::load
