#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <functional>

#include "compare.h"
#include "corner_reference.h"
#include "fovea/orb/trained_pattern.h"

namespace fovea::reference {
namespace {

constexpr int kBorder = 31;
constexpr int kRadius = 15;

// Positions are rounded to 256ths of a pixel, and values to bytes.
std::vector<Plane> Levels(const Plane& image) {
  std::vector<Plane> levels = {image};
  while (levels.size() < 8) {
    const Plane& last = levels.back();
    const double scale = std::pow(1.2, levels.size());
    const Size size = {Round(image.size.width / scale), Round(image.size.height / scale)};
    const auto position = [](int i, int old_size, int new_size) {
      return Round(((i + 0.5) * old_size / new_size - 0.5) * 256) / 256.0;
    };
    levels.push_back(Tabulate(size, [&](int x, int y) {
      return std::floor(0.5 + Bilinear(last, position(x, last.size.width, size.width),
                                       position(y, last.size.height, size.height)));
    }));
  }
  return levels;
}

// Towards the centroid of a disc that is symmetric in its diagonal.
double CentroidAngle(const Plane& level, int x, int y) {
  double across = 0;
  double down = 0;
  for (int dy = -kRadius; dy <= kRadius; ++dy) {
    for (int dx = -kRadius; dx <= kRadius; ++dx) {
      const auto [less, more] = std::minmax({std::abs(dx), std::abs(dy)});
      if (more > Round(std::sqrt(kRadius * kRadius - less * less))) continue;
      across += dx * level.at(x + dx, y + dy);
      down += dy * level.at(x + dx, y + dy);
    }
  }
  return AngleDeg(down, across);
}

// In the level's own pixels. With a share, the best by Harris among twice as many by FAST.
std::vector<Keypoint> Corners(const Plane& level, size_t share) {
  const Plane scores = Tabulate(level.size, [&](int x, int y) { return ArcContrast(level, x, y); });
  std::vector<Keypoint> corners;
  for (int y = kBorder; y < level.size.height - kBorder; ++y) {
    for (int x = kBorder; x < level.size.width - kBorder; ++x) {
      if (!IsCorner(scores, x, y, 20)) continue;
      corners.push_back({static_cast<float>(x), static_cast<float>(y), 31,
                         static_cast<float>(CentroidAngle(level, x, y)),
                         static_cast<float>(scores.at(x, y))});
    }
  }
  const auto keep_best = [&](size_t count) {
    if (corners.size() <= count) return;
    std::ranges::sort(corners, std::greater(), &Keypoint::response);
    std::erase_if(corners,
                  [least = corners[count - 1].response](auto& k) { return k.response < least; });
  };
  keep_best(2 * share);
  for (Keypoint& k : corners)
    k.response = static_cast<float>(Harris(level, Round(k.x), Round(k.y)));
  keep_best(share);
  return corners;
}

int Blurred(const Plane& level, int x, int y) {
  double sum = 0;
  double weights = 0;
  for (int i = 0; i < 49; ++i) {
    const int dx = i % 7 - 3;
    const int dy = i / 7 - 3;
    const double weight = std::exp(-(dx * dx + dy * dy) / 8.0);
    sum += weight * level.at(x + dx, y + dy);
    weights += weight;
  }
  return Round(sum / weights);
}

std::vector<float> Descriptor(const Plane& level, int x, int y, double angle_deg) {
  const auto sample = [&](size_t point) {
    const double u = orb::kTrainedPattern[2 * point];
    const double v = orb::kTrainedPattern[2 * point + 1];
    const double cos = std::cos(angle_deg * kDegree);
    const double sin = std::sin(angle_deg * kDegree);
    return Blurred(level, x + Round(u * cos - v * sin), y + Round(u * sin + v * cos));
  };
  std::vector<float> bytes(32);
  for (size_t bit = 0; bit < 256; ++bit) {
    if (sample(2 * bit) < sample(2 * bit + 1)) bytes[bit / 8] += static_cast<float>(1U << bit % 8);
  }
  return bytes;
}

class OrbStages : public testing::ShapeTest {
 protected:
  Features Extract(uint32_t max_features, bool opencv_conventions) {
    return extractor_.Extract({image_.view()}, {.algorithm = OrbOptions(),
                                                .max_features = max_features,
                                                .opencv_conventions = opencv_conventions});
  }

  std::vector<Keypoint> Expected(const std::vector<size_t>& shares) const {
    std::vector<Keypoint> all;
    for (size_t level = 0; level < levels_.size(); ++level) {
      const auto scale = static_cast<float>(std::pow(1.2, level));
      for (const Keypoint& k : Corners(levels_[level], shares[level]))
        all.push_back({k.x * scale, k.y * scale, k.size * scale, k.angle_deg, k.response});
    }
    return all;
  }

  testing::TestImage image_ = testing::Texture({283, 201});
  std::vector<Plane> levels_ = Levels(PlaneOf(image_));
};

TEST_P(OrbStages, FindsTheReferenceKeypoints) {
  EXPECT_GE(Agreement(Extract(0, true).keypoints, Expected(std::vector<size_t>(8, 100'000)), 0.02),
            0.999);
}

TEST_P(OrbStages, GivesEachLevelItsShareOfTheLimitAndStillCountsTheRest) {
  const Features some = Extract(200, true);
  EXPECT_EQ(Agreement(some.keypoints, Expected({43, 36, 30, 25, 21, 17, 15, 13}), 0.02), 1);
  EXPECT_EQ(some.found_count, Extract(0, true).size());
}

TEST_P(OrbStages, MakesUpForAnEmptyLevelUnlessItIsToCountAsOpenCvDoes) {
  EXPECT_LT(Extract(200, true).size(), 200);
  EXPECT_EQ(Extract(200, false).size(), 200);
  for (const uint32_t limit : {1, 2, 7}) EXPECT_EQ(Extract(limit, false).size(), limit);
}

// FAST's scores are whole numbers, so many tie across levels.
TEST_P(OrbStages, MergesTheSharesOfSixteenLevelsIntoTheUsualOrder) {
  const auto places = [&](uint32_t limit) {
    const OrbOptions options = {.scale_factor = 1.05, .levels = 16, .score_type = OrbScore::kFast};
    const Features features =
        extractor_.Extract({image_.view()}, {.algorithm = options, .max_features = limit});
    std::vector<std::array<float, 4>> found;
    for (const Keypoint& k : features.keypoints) found.push_back({-k.response, k.y, k.x, k.size});
    return found;
  };
  const auto all = places(0);
  ASSERT_GT(all.size(), 1000);
  for (const uint32_t limit : {7, 8, 9, 1000, 100'000}) {
    const auto some = places(limit);
    EXPECT_EQ(some.size(), std::min<size_t>(limit, all.size()));
    EXPECT_TRUE(std::ranges::is_sorted(some) && std::ranges::includes(all, some)) << limit;
  }
}

TEST_P(OrbStages, DescribesAsTheReferenceDoes) {
  const Features features = Extract(300, true);
  size_t same = 0;
  for (size_t row = 0; row < features.size(); ++row) {
    const Keypoint& k = features.keypoints[row];
    const double scale = std::pow(1.2, features.octaves[row]);
    same += testing::DescriptorOf(features, row) == Descriptor(levels_[features.octaves[row]],
                                                               Round(k.x / scale),
                                                               Round(k.y / scale), k.angle_deg);
  }
  EXPECT_GE(100 * same, 98 * features.size());
}

TEST_P(OrbStages, PutsAKeypointAtTheCentreOfItsLevelsPixel) {
  const Features opencvs = Extract(0, true);
  const Features ours = Extract(0, false);
  ASSERT_EQ(ours.size(), opencvs.size());
  for (size_t row = 0; row < ours.size(); ++row) {
    const int level = ours.octaves[row];
    const double column = opencvs.keypoints[row].x / std::pow(1.2, level);
    EXPECT_NEAR(ours.keypoints[row].x,
                (column + 0.5) * image_.size.width / levels_[level].size.width - 0.5, 1e-3);
  }
  EXPECT_TRUE(std::ranges::equal(ours.descriptors, opencvs.descriptors));
}

INSTANTIATE_FOR_SHAPES(OrbStages);

}  // namespace
}  // namespace fovea::reference
