#include <gmock/gmock.h>

#include "compare.h"
#include "corner_reference.h"

namespace fovea::reference {
namespace {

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
        if (!IsCorner(contrast, x, y, options.threshold)) continue;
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
