#pragma once

#include <algorithm>
#include <mutex>

#include "fovea/pool/caller.h"

namespace fovea::server {

// Learns how long a stage takes for an amount of work. Any thread may call it.
class DurationEstimator {
 public:
  explicit DurationEstimator(pool::Seconds first_guess_a_pixel)
      : time_(first_guess_a_pixel * kOverheadPixels) {}

  pool::Seconds Predict(double pixels) const {
    const std::lock_guard lock(mutex_);
    return time_ * (pixels + kOverheadPixels) / pixels_;
  }

  void Observe(double pixels, pool::Seconds took) {
    // An image that had to wait for a kernel to compile says little about the next.
    const pool::Seconds believed = std::min(took, kGreatestSurprise * Predict(pixels));
    const std::lock_guard lock(mutex_);
    time_ = kMemory * time_ + believed;
    pixels_ = kMemory * pixels_ + pixels + kOverheadPixels;
  }

 private:
  static constexpr double kOverheadPixels = 20'000;  // What even the smallest image costs.
  static constexpr double kGreatestSurprise = 4;
  static constexpr double kMemory = 0.95;

  mutable std::mutex mutex_;
  pool::Seconds time_;  // These two are sums in which old images fade.
  double pixels_ = kOverheadPixels;
};

}  // namespace fovea::server
