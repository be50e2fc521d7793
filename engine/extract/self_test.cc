#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "fovea/core/error.h"
#include "fovea/extract/extractor.h"

namespace fovea {
namespace {

// A grid of bright spots, each of which is a blob to SIFT and SURF and a corner to FAST.
constexpr int kSide = 224;
constexpr int kSpacing = 32;
constexpr float kSpotOffset = 15.8F;  // Off the pixel grid, so that each spot has one peak.
constexpr int kMargin = 2;            // Spots that are too near the border for FREAK.

std::vector<uint8_t> DrawSpots() {
  std::vector<uint8_t> pixels;
  for (int y = 0; y < kSide; ++y) {
    for (int x = 0; x < kSide; ++x) {
      const float dx = static_cast<float>(x % kSpacing) - kSpotOffset;
      const float dy = static_cast<float>(y % kSpacing) - kSpotOffset;
      pixels.push_back(static_cast<uint8_t>(30 + 200 * std::exp(-dx * dx / 18 - dy * dy / 22)));
    }
  }
  return pixels;
}

bool DescribesSpot(const Features& features, int column, int row) {
  const size_t bytes = features.descriptor_format.bytes();
  for (size_t i = 0; i < features.size(); ++i) {
    const float dx = features.keypoints[i].x - static_cast<float>(column * kSpacing) - kSpotOffset;
    const float dy = features.keypoints[i].y - static_cast<float>(row * kSpacing) - kSpotOffset;
    const auto descriptor = features.descriptors.subspan(i * bytes, bytes);
    if (std::hypot(dx, dy) < 1.5F &&
        std::ranges::count(descriptor, std::byte{0}) < std::ssize(descriptor)) {
      return true;
    }
  }
  return false;
}

}  // namespace

void Extractor::SelfTest(const AlgorithmOptions& algorithm) {
  const std::vector<uint8_t> pixels = DrawSpots();
  const Features features =
      Extract({.image = {pixels.data(), {kSide, kSide}}}, {.algorithm = algorithm});
  for (int row = kMargin; row < kSide / kSpacing - kMargin; ++row) {
    for (int column = kMargin; column < kSide / kSpacing - kMargin; ++column) {
      if (DescribesSpot(features, column, row)) continue;
      throw Error(
          Reason::kDeviceFault,
          fmt::format("the device gives wrong results: {} missed a spot of the self-test image",
                      NameOf(algorithm)));
    }
  }
}

}  // namespace fovea
