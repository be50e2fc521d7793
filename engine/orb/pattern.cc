#include "fovea/orb/pattern.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "fovea/orb/trained_pattern.h"

namespace fovea::orb {
namespace {

constexpr uint32_t kTrainedPatchSize = 31;

struct Point {
  int x = 0;
  int y = 0;

  bool operator==(const Point&) const = default;
};

// Marsaglia's multiply-with-carry, with OpenCV's multiplier, so that its seeds give its patterns.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  int Below(int end) {
    state_ = (state_ & UINT32_MAX) * 4164903690U + (state_ >> 32U);
    return static_cast<int>(static_cast<uint32_t>(state_) % end);
  }

 private:
  uint64_t state_;
};

std::vector<Point> Pairs(uint32_t patch_size) {
  const int radius = static_cast<int>(patch_size) / 2;
  Random random(0x34985739);
  std::vector<Point> points(kernels::kOrbPoints);
  for (size_t i = 0; i < points.size(); ++i) {
    points[i] =
        patch_size == kTrainedPatchSize
            ? Point{kTrainedPattern[2 * i], kTrainedPattern[2 * i + 1]}
            : Point{random.Below(2 * radius + 1) - radius, random.Below(2 * radius + 1) - radius};
  }
  return points;
}

// For each two bits of a descriptor, `count` different points from the pool.
std::vector<Point> Groups(const std::vector<Point>& pool, size_t count) {
  Random random(0x12345678);
  std::vector<Point> points;
  while (points.size() < count * 4 * kernels::kOrbDescriptorBytes) {
    const Point drawn = pool[random.Below(kernels::kOrbPoints)];
    const auto group = points.end() - static_cast<ptrdiff_t>(points.size() % count);
    if (std::find(group, points.end(), drawn) == points.end()) points.push_back(drawn);
  }
  return points;
}

// The rows nearer the centre follow the circle, and the others mirror them in the diagonal.
void DrawDisc(int radius, int* half_widths) {
  const double diagonal = radius / std::numbers::sqrt2;
  for (int row = 0; row <= std::min(static_cast<int>(diagonal) + 1, radius); ++row)
    half_widths[row] = static_cast<int>(std::lrint(std::sqrt(radius * radius - row * row)));
  for (int row = radius, column = 0; row >= diagonal; --row, ++column) {
    while (half_widths[column] == half_widths[column + 1]) ++column;
    half_widths[row] = column;
  }
}

}  // namespace

kernels::OrbPattern MakePattern(const OrbOptions& options) {
  std::vector<Point> points = Pairs(options.patch_size);
  if (options.wta_k > 2) points = Groups(points, options.wta_k);
  kernels::OrbPattern pattern{};
  for (size_t i = 0; i < points.size(); ++i) {
    pattern.x[i] = static_cast<float>(points[i].x);
    pattern.y[i] = static_cast<float>(points[i].y);
    pattern.reach =
        std::max(pattern.reach, static_cast<int>(std::hypot(points[i].x, points[i].y)) + 1);
  }
  DrawDisc(static_cast<int>(options.patch_size) / 2, pattern.half_widths);
  return pattern;
}

}  // namespace fovea::orb
