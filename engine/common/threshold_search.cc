#include "fovea/common/threshold_search.h"

#include <algorithm>
#include <cmath>

namespace fovea {
namespace {

// Counts can grow tenfold in one step, where a photograph's noise begins, so a step is then
// divided.
constexpr int kMostDivisions = 3;
constexpr double kTolerableExcess = 1.25;

// To two digits, so that a caller can read the threshold and give it back.
double Rounded(const ThresholdRange& range, double threshold) {
  if (range.whole || threshold >= 10) return std::round(threshold);
  double scale = 10;
  while (threshold * scale < 10) scale *= 10;
  return std::round(threshold * scale) / scale;
}

}  // namespace

int MostRetries(const ThresholdRange& range) {
  if (range.given <= range.lowest) return 0;
  const double steps = std::ceil(std::log(range.given / range.lowest) / std::log(range.step));
  return static_cast<int>(steps) + kMostDivisions + 1;
}

double LowerThreshold(const ThresholdRange& range, size_t wanted,
                      const std::function<size_t(double)>& detect) {
  double high = range.given;  // Gives too few.
  double low = range.given;
  size_t found = 0;
  while (found < wanted && low > range.lowest) {
    high = low;
    low = std::max(Rounded(range, high / range.step), range.lowest);
    found = detect(low);
  }

  double last = low;
  const double plenty = kTolerableExcess * static_cast<double>(wanted);
  for (int i = 0; i < kMostDivisions && plenty < static_cast<double>(found); ++i) {
    const double middle = Rounded(range, std::sqrt(low * high));
    if (middle <= low || middle >= high) break;
    last = middle;
    if (const size_t count = detect(middle); count >= wanted) {
      low = middle;
      found = count;
    } else {
      high = middle;
    }
  }
  if (last != low) detect(low);
  return low;
}

}  // namespace fovea
