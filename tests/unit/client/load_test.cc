#include <gtest/gtest.h>

#include <algorithm>

#include "fovea/load/histogram.h"
#include "fovea/load/sweep.h"

namespace fovea::load {
namespace {

// A sweep of a server that answers in 1 ms up to `knee` images a second, and above that in
// `slow_ms`.
Sweep SweepOf(double closed_loop_rate, double knee, double slow_ms) {
  Sweep sweep = {.p99_bound_ms = 10, .closed_loop_rate = closed_loop_rate};
  while (const std::optional<double> rate = sweep.NextRate()) {
    Measurement& step = sweep.steps.emplace_back();
    step.plan = {.rate = rate, .duration = Seconds(100 / *rate)};
    step.elapsed = Seconds(100 / std::min(*rate, slow_ms > 10 ? *rate : knee));
    for (int i = 0; i < 100; ++i) step.latency.Add(Milliseconds(*rate <= knee ? 1 : slow_ms));
  }
  return sweep;
}

TEST(HistogramTest, PercentilesAreNeverLowAndWithinHalfAPercent) {
  Histogram times;
  for (int ms = 1000; ms > 0; --ms) times.Add(Milliseconds(ms));
  for (const double percent : {0.1, 50.0, 90.0, 99.0, 99.9}) {
    EXPECT_GE(times.PercentileMs(percent), percent * 10);
    EXPECT_LE(times.PercentileMs(percent), percent * 10 * 1.005);
  }
  EXPECT_EQ(times.PercentileMs(100), 1000);
  EXPECT_EQ(times.mean_ms(), 500.5);
}

TEST(SweepTest, FindsTheKneeBelowOrAboveTheClosedLoopsRate) {
  for (const double knee : {60.0, 430.0, 1000.0, 3100.0}) {
    const Sweep sweep = SweepOf(1000, knee, 50);
    ASSERT_NE(sweep.Best(), nullptr);
    EXPECT_LE(sweep.Best()->plan.rate, knee);
    EXPECT_GE(sweep.Best()->plan.rate, 0.95 * knee);
  }
}

TEST(SweepTest, RateThatTheServerFallsBehindFailsEvenWithinTheBound) {
  EXPECT_LE(SweepOf(1000, 600, 5).Best()->plan.rate, 600 / 0.95);
}

TEST(SweepTest, ShortStepIsNotBlamedForAFractionOfAnImageThatWasNeverSent) {
  const Sweep sweep = {.p99_bound_ms = 10};
  Measurement step = {.plan = {.rate = 4.4, .duration = Seconds(1)}, .elapsed = Seconds(1)};
  for (int i = 0; i < 4; ++i) step.latency.Add(Milliseconds(1));
  EXPECT_TRUE(sweep.Passes(step));
  step.elapsed = Seconds(1.1);
  EXPECT_FALSE(sweep.Passes(step));
}

TEST(SweepTest, EndsWhenNoRateIsWithinTheBound) { EXPECT_EQ(SweepOf(1000, 0, 50).Best(), nullptr); }

}  // namespace
}  // namespace fovea::load
