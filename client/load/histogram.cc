#include "fovea/load/histogram.h"

#include <algorithm>
#include <cmath>

namespace fovea::load {
namespace {

constexpr double kBucketRatio = 1.005;
constexpr double kShortestMs = 1e-4;

}  // namespace

void Histogram::Add(Milliseconds time) {
  const double ms = time.count();
  const double bucket = std::log(std::max(ms, kShortestMs)) / std::log(kBucketRatio);
  ++buckets_[static_cast<int>(std::ceil(bucket))];
  ++count_;
  sum_ms_ += ms;
  max_ms_ = std::max(max_ms_, ms);
}

double Histogram::PercentileMs(double percent) const {
  constexpr double kRoundingSlack = 1e-6;  // 99.9% of 1000 must not come out above 999.
  const double rank = percent * static_cast<double>(count_) / 100 - kRoundingSlack;
  uint64_t seen = 0;
  for (const auto& [bucket, count] : buckets_) {
    seen += count;
    if (static_cast<double>(seen) >= rank) return std::min(std::pow(kBucketRatio, bucket), max_ms_);
  }
  return max_ms_;
}

}  // namespace fovea::load
