#include <gmock/gmock.h>

#include "compare.h"
#include "plane.h"

namespace fovea::reference {
namespace {

// The most that every pixel of some arc of nine differs from the centre; 0 near the border.
double ArcContrast(const Plane& image, int x, int y) {
  if (std::min(x, y) < 3 || x >= image.size.width - 3 || y >= image.size.height - 3) return 0;
  constexpr std::array<std::array<int, 2>, 16> kRing = {{{0, 3},
                                                         {1, 3},
                                                         {2, 2},
                                                         {3, 1},
                                                         {3, 0},
                                                         {3, -1},
                                                         {2, -2},
                                                         {1, -3},
                                                         {0, -3},
                                                         {-1, -3},
                                                         {-2, -2},
                                                         {-3, -1},
                                                         {-3, 0},
                                                         {-3, 1},
                                                         {-2, 2},
                                                         {-1, 3}}};
  double best = 0;
  for (int start = 0; start < 16; ++start) {
    for (const int sign : {1, -1}) {
      double least = 255;
      for (int i = start; i < start + 9; ++i) {
        least = std::min(
            least, sign * (image.at(x + kRing[i % 16][0], y + kRing[i % 16][1]) - image.at(x, y)));
      }
      best = std::max(best, least);
    }
  }
  return best;
}

double Harris(const Plane& image, int x, int y) {
  double xx = 0;
  double yy = 0;
  double xy = 0;
  for (int i = 0; i < 49; ++i) {
    const int row = y + i / 7 - 3;
    const auto at = [&](int dx, int dy) {
      return Bilinear(image, x + i % 7 - 3 + dx, row + dy) / (4 * 7 * 255);
    };
    const double dx = at(1, -1) + 2 * at(1, 0) + at(1, 1) - at(-1, -1) - 2 * at(-1, 0) - at(-1, 1);
    const double dy = at(-1, 1) + 2 * at(0, 1) + at(1, 1) - at(-1, -1) - 2 * at(0, -1) - at(1, -1);
    xx += dx * dx, yy += dy * dy, xy += dx * dy;
  }
  return xx * yy - xy * xy - 0.04 * (xx + yy) * (xx + yy);
}

// Positions are rounded to 256ths of a pixel, and values to bytes.
Plane Shrink(const Plane& image, Size size) {
  const auto position = [](int i, int old_size, int new_size) {
    return std::floor(((i + 0.5) * old_size / new_size - 0.5) * 256 + 0.5) / 256;
  };
  return Tabulate(size, [&](int x, int y) {
    return std::floor(Bilinear(image, position(x, image.size.width, size.width),
                               position(y, image.size.height, size.height)) +
                      0.5);
  });
}

std::vector<Keypoint> Corners(const Plane& image, const FastOptions& options) {
  std::vector<Keypoint> corners;
  Plane level = image;
  for (uint32_t index = 0; index < options.levels; ++index) {
    const double scale = std::pow(1.2, index);
    level = Shrink(level, {Round(image.size.width / scale), Round(image.size.height / scale)});
    const Plane contrast =
        Tabulate(level.size, [&](int x, int y) { return ArcContrast(level, x, y); });
    for (int y = 3; y < level.size.height - 3; ++y) {
      for (int x = 3; x < level.size.width - 3; ++x) {
        bool best = true;
        for (int i = 0; i < 9; ++i)
          best &= contrast.at(x, y) >
                  (i == 4 ? options.threshold : contrast.at(x + i % 3 - 1, y + i / 3 - 1));
        if (!best) continue;
        corners.push_back(
            {static_cast<float>((x + 0.5) * image.size.width / level.size.width - 0.5),
             static_cast<float>((y + 0.5) * image.size.height / level.size.height - 0.5),
             static_cast<float>(options.levels == 1 ? 7 : 10 * scale), 0,
             static_cast<float>(Harris(level, x, y))});
      }
    }
  }
  return corners;
}

class FastStages : public testing::ShapeTest {
 protected:
  // The smallest pattern, which reaches at most 3 pixels from its keypoint.
  Features Detect(const FastOptions& fast, uint32_t max_features = 0) {
    return extractor_.Extract({image_.view()},
                              {.algorithm = FreakOptions{.pattern_scale = 1,
                                                         .octaves = 1,
                                                         .normalize_orientation = false,
                                                         .detector = fast},
                               .max_features = max_features,
                               .detect_only = true});
  }

  static std::vector<int> CountByLevel(const Features& features) {
    std::vector<int> counts(8);
    for (const int32_t level : features.octaves) ++counts.at(level);
    return counts;
  }

  testing::TestImage image_ = testing::Texture({203, 151});
};

TEST_P(FastStages, FindsTheReferenceCornersOnEveryLevel) {
  for (const FastOptions& options :
       {FastOptions{.levels = 1}, {}, {.threshold = 9, .levels = 16}}) {
    std::vector<Keypoint> expected = Corners(PlaneOf(image_), options);
    std::erase_if(expected, [&](const Keypoint& k) {
      const float reach = k.size > 7 ? 3 : 2;
      return std::min({k.x, k.y, image_.size.width - k.x, image_.size.height - k.y}) <= reach;
    });
    EXPECT_EQ(Agreement(Detect(options).keypoints, expected, 0), 1) << options.levels;
  }
}

TEST_P(FastStages, SharesTheLimitAmongLevelsAndKeepsTheStrongestOfEach) {
  const Features all = Detect({});
  const Features some = Detect({}, 100);
  ASSERT_EQ(some.size(), 100);
  std::vector<int> counts = CountByLevel(some);
  for (int level = 0; level < 8; ++level)
    EXPECT_NEAR(counts[level], 21.72 / std::pow(1.2, level), 1);

  std::vector<Keypoint> expected;
  for (size_t row = 0; row < all.size(); ++row) {
    if (counts[all.octaves[row]]-- > 0) expected.push_back(all.keypoints[row]);
  }
  EXPECT_THAT(some.keypoints, ::testing::ElementsAreArray(expected));
}

TEST_P(FastStages, PassesOnWhatALevelCannotFill) {
  const Features all = Detect({});
  const Features most = Detect({}, all.size() - 1);
  EXPECT_EQ(most.size(), all.size() - 1);
  EXPECT_EQ(CountByLevel(most).back(), CountByLevel(all).back());
}

INSTANTIATE_FOR_SHAPES(FastStages);

}  // namespace
}  // namespace fovea::reference
