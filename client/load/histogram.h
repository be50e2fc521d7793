#pragma once

#include <chrono>
#include <cstdint>
#include <map>

namespace fovea::load {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;
using Milliseconds = std::chrono::duration<double, std::milli>;

// Times in buckets 0.5% wide, so that a run of any length takes little memory.
class Histogram {
 public:
  void Add(Milliseconds time);

  uint64_t count() const { return count_; }
  // These are 0 for an empty histogram.
  double mean_ms() const { return count_ == 0 ? 0 : sum_ms_ / static_cast<double>(count_); }
  double max_ms() const { return max_ms_; }
  // The least time that `percent` of the times do not exceed, rounded up to its bucket's end.
  double PercentileMs(double percent) const;

 private:
  std::map<int, uint64_t> buckets_;
  uint64_t count_ = 0;
  double sum_ms_ = 0;
  double max_ms_ = 0;
};

}  // namespace fovea::load
