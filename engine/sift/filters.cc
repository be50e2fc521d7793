#include "fovea/sift/filters.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace fovea::sift {
namespace {

// OpenCV's kernel for float images.
size_t TapCount(double sigma) { return std::lrint(8 * sigma + 1) | 1; }

Filter Gaussian(double sigma) {
  Filter filter(TapCount(sigma));
  for (size_t i = 0; i < filter.size(); ++i) {
    const double x = (static_cast<double>(i) - RadiusOf(filter)) / sigma;
    filter[i] = std::exp(-0.5 * x * x);
  }
  const double sum = std::reduce(filter.begin(), filter.end());
  for (double& tap : filter) tap /= sum;
  return filter;
}

double StepSigma(int level, const SiftOptions& options) {
  const auto variance = [&](int at) {
    return options.sigma * options.sigma * std::exp2(2.0 * at / options.layers);
  };
  const double camera_variance = options.upsample ? 1 : 0.25;
  if (level == 0) return std::sqrt(std::max(variance(0) - camera_variance, 0.01));
  return std::sqrt(variance(level) - variance(level - 1));
}

}  // namespace

Filter StepFilter(int level, const SiftOptions& options) {
  return Gaussian(StepSigma(level, options));
}

int StepRadius(int level, const SiftOptions& options) {
  return static_cast<int>(TapCount(StepSigma(level, options)) / 2);
}

Filter Compose(const Filter& first, const Filter& second) {
  Filter both(first.size() + second.size() - 1);
  for (size_t i = 0; i < first.size(); ++i) {
    for (size_t j = 0; j < second.size(); ++j) both[i + j] += first[i] * second[j];
  }
  const auto tail =
      std::ranges::find_if(both, [](double tap) { return tap > 1e-9; }) - both.begin();
  return {both.begin() + tail, both.end() - tail};
}

}  // namespace fovea::sift
