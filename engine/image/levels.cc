#include "fovea/image/levels.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <ranges>
#include <span>
#include <type_traits>

namespace fovea::image {
namespace {

// One pixel in this many is ignored at each end of the range: sensors have stuck pixels.
constexpr size_t kPixelsPerOutlier = 10'000;

struct Range {
  double low = 0;
  double high = 0;

  double width() const { return high - low; }
};

template <typename T>
Range RangeInUse(std::span<T> pixels) {
  auto finite = pixels | std::views::filter([](T level) { return std::isfinite(level); });
  std::vector<T> darkest(std::ranges::distance(finite) / kPixelsPerOutlier + 1);
  std::vector<T> brightest(darkest.size());
  const auto count = std::ranges::partial_sort_copy(finite, darkest).out - darkest.begin();
  if (count == 0) return {};
  std::ranges::partial_sort_copy(finite, brightest, std::greater{});
  const Range most{static_cast<double>(darkest[count - 1]),
                   static_cast<double>(brightest[count - 1])};
  // On a flat ground, the outliers are the picture.
  if (most.width() > 0) return most;
  return {static_cast<double>(darkest.front()), static_cast<double>(brightest.front())};
}

template <typename T>
void Stretch(std::span<T> pixels) {
  const Range range = RangeInUse(pixels);
  if (range.width() == 0) return;
  const double gain = 255 / range.width();
  for (T& level : pixels) {
    const double stretched = std::clamp((level - range.low) * gain, 0.0, 255.0);
    level = static_cast<T>(std::is_integral_v<T> ? std::rint(stretched) : stretched);
  }
}

// Returns the number of gaps.
size_t Clip(std::span<float> pixels, std::vector<std::string>& warnings) {
  size_t gaps = 0;
  size_t clipped = 0;
  for (float& level : pixels) {
    if (std::isnan(level)) {
      ++gaps;
    } else if (level < 0 || level > 255) {
      ++clipped;
      level = std::clamp(level, 0.0F, 255.0F);
    }
  }
  if (clipped > 0) {
    warnings.push_back(
        fmt::format("{} of {} pixels lie beyond black and white, which for floats are 0 and 1, and "
                    "were clipped; set stretch_contrast (--stretch-contrast) to keep them",
                    clipped, pixels.size()));
  }
  return gaps;
}

// A quick look at scattered pixels, which settles it for nearly every image.
template <typename T>
bool PlainlyHasContrast(std::span<T> pixels) {
  const size_t step = ContrastSampleStep(pixels.size());
  T low = 255;
  T high = 0;
  for (size_t i = 0; i < pixels.size(); i += step) {
    low = std::min(low, pixels[i]);
    high = std::max(high, pixels[i]);
    if (high - low >= kLeastUsefulRange) return true;
  }
  return false;
}

template <typename T>
std::vector<std::string> Adjust(GreyImage& image, bool stretch_contrast, bool expects_gaps) {
  const std::span pixels(reinterpret_cast<T*>(image.pixels.get()), image.size.pixels());
  std::vector<std::string> warnings;
  if (stretch_contrast) Stretch(pixels);
  if constexpr (std::is_floating_point_v<T>) {
    const size_t gaps = Clip(pixels, warnings);
    if (gaps == pixels.size()) return {"the image is blank: none of its pixels has data"};
    if (gaps > 0 && !expects_gaps) {
      warnings.insert(warnings.begin(),
                      fmt::format("{} of {} pixels are NaN and were taken for missing data", gaps,
                                  pixels.size()));
    }
  }
  if (PlainlyHasContrast(pixels)) return warnings;

  const Range range = RangeInUse(pixels);
  if (range.width() == 0) {
    warnings.emplace_back("the image is blank: every pixel has the same grey level");
  } else if (range.width() < kLeastUsefulRange) {
    warnings.push_back(
        fmt::format("the image uses only {:.2g}% of its range of grey levels, so few features or "
                    "none can be found; set stretch_contrast (--stretch-contrast)",
                    100 * range.width() / 255));
  }
  return warnings;
}

}  // namespace

std::vector<std::string> AdjustLevels(GreyImage& image, bool stretch_contrast, bool expects_gaps) {
  return image.depth == GreyDepth::kUint8 ? Adjust<uint8_t>(image, stretch_contrast, expects_gaps)
                                          : Adjust<float>(image, stretch_contrast, expects_gaps);
}

}  // namespace fovea::image
