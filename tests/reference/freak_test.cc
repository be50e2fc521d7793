#include <gmock/gmock.h>

#include <numeric>

#include "compare.h"
#include "fovea/freak/trained_pairs.h"
#include "plane.h"

namespace fovea::reference {
namespace {

struct Point {
  float x, y, half_width;
};

std::vector<Point> Pattern(double scale, int turn) {
  std::vector<Point> points;
  double radius = 2.0 / 3;
  for (int ring = 0; ring < 7; ++ring) {
    for (int k = 0; k < 6; ++k) {
      const double angle = (60 * k + 30 * (ring % 2) + 360.0 * turn / 256) * kDegree;
      points.push_back({static_cast<float>(scale * radius * std::cos(angle)),
                        static_cast<float>(scale * radius * std::sin(angle)),
                        static_cast<float>(scale * radius / 2)});
    }
    radius -= (6 - ring) * (2.0 / 3 - 1.0 / 12) / 21;
  }
  points.push_back({0, 0, points.back().half_width});
  return points;
}

std::vector<int> Intensities(const Plane& image, const Keypoint& keypoint,
                             const std::vector<Point>& pattern) {
  std::vector<int> values;
  for (const auto [dx, dy, h] : pattern) {
    const float x = keypoint.x + dx;
    const float y = keypoint.y + dy;
    const double mean =
        h < 0.5 ? Bilinear(image, x, y)
                : BoxMean(image, Round(x - h), Round(y - h), Round(x + h + 1), Round(y + h + 1));
    values.push_back(static_cast<int>(std::floor(mean + 0.5 + 1e-9)));
  }
  return values;
}

double Orientation(const std::vector<int>& values, const std::vector<Point>& smallest) {
  int sum_x = 0;
  int sum_y = 0;
  const auto add = [&](int ring, int k, int apart) {
    const int a = 6 * ring + k;
    const int b = 6 * ring + (k + apart) % 6;
    const double dx = smallest[a].x - smallest[b].x;
    const double dy = smallest[a].y - smallest[b].y;
    sum_x += (values[a] - values[b]) * Round(4096 * dx / (dx * dx + dy * dy)) / 2048;
    sum_y += (values[a] - values[b]) * Round(4096 * dy / (dx * dx + dy * dy)) / 2048;
  };
  for (int i = 0; i < 7 * 3; ++i) add(i / 3, i % 3, 3);
  for (int i = 0; i < 4 * 6; ++i) add(i / 6, i % 6, 2);
  return AngleDeg(sum_y, sum_x);
}

struct Freak {
  double angle_deg = 0;
  std::vector<float> bytes = std::vector<float>(64);
};

std::optional<Freak> Describe(const Plane& image, const Keypoint& keypoint,
                              const FreakOptions& options) {
  const double size = options.normalize_scale ? keypoint.size : 21;
  const double index =
      std::clamp(std::floor(64.0 / options.octaves * std::log2(size / 7) + 0.5), 0.0, 63.0);
  const double scale = options.pattern_scale * std::exp2(index * options.octaves / 64);
  const double reach = std::ceil(scale) + 1;
  if (std::min(keypoint.x, keypoint.y) <= reach || keypoint.x >= image.size.width - reach ||
      keypoint.y >= image.size.height - reach) {
    return std::nullopt;
  }
  Freak freak;
  if (options.normalize_orientation) {
    freak.angle_deg = Orientation(Intensities(image, keypoint, Pattern(scale, 0)),
                                  Pattern(options.pattern_scale, 0));
  }
  const std::vector<int> values =
      Intensities(image, keypoint, Pattern(scale, Round(256 * freak.angle_deg / 360) % 256));
  std::vector<bool> comparisons;
  for (int first = 1; first < 43; ++first) {
    for (int second = 0; second < first; ++second)
      comparisons.push_back(values[first] >= values[second]);
  }
  for (int c = 0; c < 512; ++c) {
    const int bit = 1 << c % 128 / 16;
    if (comparisons[options.pairs.empty() ? freak::kTrainedPairs[c] : options.pairs[c]]) {
      freak.bytes[16 * (c / 128) + 15 - c % 16] += static_cast<float>(bit);
    }
  }
  return freak;
}

class FreakStages : public testing::ShapeTest {};

TEST_P(FreakStages, ScreensOrientsAndDescribesAsTheReferenceDoes) {
  const testing::TestImage image = testing::Texture({203, 151});
  const Plane plane = PlaneOf(image);
  std::vector<Keypoint> keypoints(300);
  for (int i = 0; i < 300; ++i)
    keypoints[i] = {std::fmod(i * 37.13F, 202.0F), std::fmod(i * 23.71F, 150.0F),
                    3 + i % 23 * 0.9F};
  std::vector<uint32_t> own_pairs(512);
  std::iota(own_pairs.rbegin(), own_pairs.rend(), 391);

  for (const FreakOptions& options :
       {FreakOptions(),
        {.pattern_scale = 15, .octaves = 2, .pairs = own_pairs},
        {.pattern_scale = 5},
        {.pattern_scale = 12, .normalize_orientation = false, .normalize_scale = false}}) {
    const Features features =
        extractor_.Extract({.image = image.view(), .keypoints = {{keypoints}}}, {options});
    size_t row = 0;
    for (size_t i = 0; i < keypoints.size(); ++i) {
      const std::optional<Freak> expected = Describe(plane, keypoints[i], options);
      if (!expected) continue;
      ASSERT_LT(row, features.size());
      ASSERT_EQ(features.source_indices[row], i);
      EXPECT_NEAR(features.keypoints[row].angle_deg, expected->angle_deg, 1e-3);
      EXPECT_EQ(testing::DescriptorOf(features, row++), expected->bytes)
          << i << " at scale " << options.pattern_scale;
    }
    EXPECT_EQ(row, features.size());
    EXPECT_GT(row, 50);
  }
}

INSTANTIATE_FOR_SHAPES(FreakStages);

}  // namespace
}  // namespace fovea::reference
