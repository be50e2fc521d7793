// Finds the detector's threshold for min_features.
#pragma once

#include <cstddef>
#include <functional>

namespace fovea {

// The thresholds that a detector can be given.
struct ThresholdRange {
  double given = 0;    // By the options.
  double lowest = 0;   // Below this, all that is left to find is the rounding of grey levels.
  double step = 2;     // The ratio that halves the contrast that a keypoint needs.
  bool whole = false;  // Only whole numbers will do.
  size_t pixels_a_keypoint = 1;  // Photographs do not come this dense, even at the lowest.
};

// The most times that LowerThreshold detects.
int MostRetries(const ThresholdRange& range);

// For a detector that found fewer than `wanted` at range.given, which is above range.lowest.
// Returns a threshold that gives enough but not many more, or else the lowest. `detect` returns how
// many a threshold gives, and its last call is with the one returned.
double LowerThreshold(const ThresholdRange& range, size_t wanted,
                      const std::function<size_t(double)>& detect);

}  // namespace fovea
