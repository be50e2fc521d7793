#include "fovea/freak/pattern.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <utility>

#include "fovea/freak/trained_pairs.h"

namespace fovea::freak {
namespace {

using kernels::kFreakPoints;
using kernels::kFreakScales;
using kernels::kFreakTurns;

constexpr int kRings = 7;
constexpr int kRingPoints = 6;

// From 2/3 down to 1/12, in steps that stand as 6:5:4:3:2:1.
double RingRadius(int ring) {
  constexpr double kOuter = 2.0 / 3;
  constexpr double kStep = (kOuter - 1.0 / 12) / 21;
  constexpr std::array<int, kRings> kSteps = {0, 6, 11, 15, 18, 20, 21};
  return kOuter - kSteps[ring] * kStep;
}

double HalfWidth(int point) { return RingRadius(std::min(point / kRingPoints, kRings - 1)) / 2; }

// At a pattern scale of 1. The last point is the centre.
std::pair<double, double> UnitOffset(int point, int turn) {
  const int ring = point / kRingPoints;
  if (ring == kRings) return {0, 0};
  const double angle = 2 * std::numbers::pi *
                       ((point % kRingPoints + ring % 2 * 0.5) / kRingPoints +
                        static_cast<double>(turn) / int{kFreakTurns});
  return {RingRadius(ring) * std::cos(angle), RingRadius(ring) * std::sin(angle)};
}

// OpenCV holds the pattern scale as a float.
double ScaleOf(int index, const FreakOptions& options) {
  return static_cast<float>(options.pattern_scale) *
         std::exp2(static_cast<double>(index) * options.octaves / int{kFreakScales});
}

kernels::FreakOffset Scaled(std::pair<double, double> offset, double scale) {
  return {static_cast<float>(offset.first * scale), static_cast<float>(offset.second * scale)};
}

kernels::FreakOrientationPair OrientationPair(int ring, int first, int apart, double scale) {
  const int a = ring * kRingPoints + first;
  const int b = ring * kRingPoints + (first + apart) % kRingPoints;
  const float dx = Scaled(UnitOffset(a, 0), scale).x - Scaled(UnitOffset(b, 0), scale).x;
  const float dy = Scaled(UnitOffset(a, 0), scale).y - Scaled(UnitOffset(b, 0), scale).y;
  const auto weight = [&](float along) {
    return static_cast<int>(std::lrint(4096.0 * (along / (dx * dx + dy * dy))));
  };
  return {a, b, weight(dx), weight(dy)};
}

// Pairs are numbered (1,0), (2,0), (2,1), (3,0) and so on.
std::pair<int, int> PointsOfPair(uint32_t pair) {
  uint32_t first = 1;
  for (; pair >= first; ++first) pair -= first;
  return {first, pair};
}

}  // namespace

std::vector<kernels::FreakOffset> MakeOffsets(const FreakOptions& options) {
  std::vector<std::pair<double, double>> unit;
  for (int turn = 0; turn < kFreakTurns; ++turn) {
    for (int point = 0; point < kFreakPoints; ++point) unit.push_back(UnitOffset(point, turn));
  }
  std::vector<kernels::FreakOffset> offsets;
  offsets.reserve(kFreakScales * unit.size());
  for (int index = 0; index < kFreakScales; ++index) {
    const double scale = ScaleOf(index, options);
    for (const auto& offset : unit) offsets.push_back(Scaled(offset, scale));
  }
  return offsets;
}

kernels::FreakPattern MakePattern(const FreakOptions& options) {
  kernels::FreakPattern pattern{};
  for (int index = 0; index < kFreakScales; ++index) {
    const double scale = ScaleOf(index, options);
    for (int point = 0; point < kFreakPoints; ++point) {
      pattern.half_widths[index][point] = static_cast<float>(HalfWidth(point) * scale);
    }
    pattern.reaches[index] =
        static_cast<int>(std::ceil((RingRadius(0) + HalfWidth(0)) * scale)) + 1;
  }

  // Opposite points of every ring, and every second point of the four outer ones.
  kernels::FreakOrientationPair* next = pattern.orientation_pairs;
  for (int ring = 0; ring < kRings; ++ring) {
    for (int k = 0; k < 3; ++k) *next++ = OrientationPair(ring, k, 3, ScaleOf(0, options));
    for (int k = 0; k < kRingPoints && ring < 4; ++k)
      *next++ = OrientationPair(ring, k, 2, ScaleOf(0, options));
  }

  // OpenCV's bit order, which comes from comparing sixteen pairs at a time.
  for (size_t c = 0; c < kTrainedPairs.size(); ++c) {
    const auto [first, second] =
        PointsOfPair(options.pairs.empty() ? kTrainedPairs[c] : options.pairs[c]);
    unsigned char* points = &pattern.bit_points[c / 128 * 16 + 15 - c % 16][c % 128 / 16 * 2];
    points[0] = first;
    points[1] = second;
  }
  return pattern;
}

}  // namespace fovea::freak
