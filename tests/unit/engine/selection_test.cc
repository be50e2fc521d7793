// selection, one_per_pixel and min_features, against plain code that works on all the features.

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>
#include <tuple>

#include "every_algorithm.h"
#include "fovea/common/threshold_search.h"
#include "fovea/extract/registry.h"

namespace fovea {
namespace {

using testing::BytesOf;
using ::testing::ElementsAre;
using testing::TestImage;
using testing::Texture;
using Rows = std::vector<size_t>;

constexpr auto kMethods = {SelectionMethod::kStrongest, SelectionMethod::kLargest,
                           SelectionMethod::kResponseSize, SelectionMethod::kEven};

// Scales the contrast of the columns from `left` on.
TestImage Faded(TestImage image, double contrast, int left = 0) {
  for (int y = 0; y < image.size.height; ++y) {
    for (int x = left; x < image.size.width; ++x) {
      image.at(x, y) = static_cast<uint8_t>(std::lround(128 + contrast * (image.at(x, y) - 128)));
    }
  }
  return image;
}

TestImage MaskOfLeftHalf(Size size) {
  TestImage mask = testing::Flat(size, 0);
  for (int y = 0; y < size.height; ++y) std::fill_n(&mask.at(0, y), size.width / 2, 1);
  return mask;
}

std::string BytesOfRows(const Features& features, const Rows& rows) {
  std::string bytes;
  for (const size_t row : rows) bytes += BytesOf(features, row);
  return bytes;
}

// For each keypoint, how often the image must be halved before no earlier one shares its cell.
std::vector<int> Depths(std::span<const Keypoint> keypoints, Size image) {
  std::vector<int> depths(keypoints.size(), INT32_MAX);
  double columns = 1;
  double rows = 1;
  for (int depth = 0; static_cast<double>(image.pixels()) >= 64 * columns * rows; ++depth) {
    std::set<std::pair<int, int>> taken;
    for (size_t i = 0; i < keypoints.size(); ++i) {
      const auto x = static_cast<int>((keypoints[i].x + 0.5) * columns / image.width);
      const auto y = static_cast<int>((keypoints[i].y + 0.5) * rows / image.height);
      if (taken.emplace(x, y).second) depths[i] = std::min(depths[i], depth);
    }
    (image.width / columns >= image.height / rows ? columns : rows) *= 2;
  }
  return depths;
}

Rows Selected(const Features& all, Size image, SelectionMethod method, size_t count) {
  const std::vector<int> depths = Depths(all.keypoints, image);
  Rows rows(all.size());
  std::iota(rows.begin(), rows.end(), 0);
  std::ranges::stable_sort(rows, {}, [&](size_t row) {
    const Keypoint& k = all.keypoints[row];
    if (method == SelectionMethod::kLargest) return -k.size;
    if (method == SelectionMethod::kResponseSize) return -k.response * k.size;
    return method == SelectionMethod::kEven ? static_cast<float>(depths[row]) : 0;
  });
  rows.resize(std::min(count, rows.size()));
  std::ranges::sort(rows);
  return rows;
}

Rows OnePerPixel(const Features& all, double scale) {
  const auto nearest = [&](float at) { return static_cast<int>((at + 0.5) / scale); };
  const auto key = [&](size_t row) {
    return std::tuple(-all.keypoints[row].response, all.keypoints[row].angle_deg);
  };
  std::map<std::pair<int, int>, size_t> best;
  for (size_t row = 0; row < all.size(); ++row) {
    const Keypoint& k = all.keypoints[row];
    size_t& holder = best.try_emplace({nearest(k.x), nearest(k.y)}, row).first->second;
    if (key(row) < key(holder)) holder = row;
  }
  Rows rows;
  for (const auto& [pixel, row] : best) rows.push_back(row);
  std::ranges::sort(rows);
  return rows;
}

size_t CellsCovered(const Features& features, Size image) {
  std::set<std::pair<int, int>> cells;
  for (const Keypoint& k : features.keypoints) {
    cells.emplace((k.x + 0.5) * 8 / image.width, (k.y + 0.5) * 8 / image.height);
  }
  return cells.size();
}

void SetThreshold(SiftOptions& sift, double threshold) { sift.contrast_threshold = threshold; }
void SetThreshold(SurfOptions& surf, double threshold) { surf.hessian_threshold = threshold; }
void SetThreshold(FastOptions& fast, double threshold) {
  fast.threshold = static_cast<uint32_t>(threshold);
}
void SetThreshold(OrbOptions& orb, double threshold) {
  orb.fast_threshold = static_cast<uint32_t>(threshold);
}

void SetThreshold(FreakOptions& freak, double threshold) {
  std::visit([&](auto& detector) { SetThreshold(detector, threshold); }, freak.detector);
}

class Selecting : public testing::EveryAlgorithm {
 protected:
  Selecting() {
    if (auto* freak = std::get_if<FreakOptions>(&algorithm_)) {
      freak->pattern_scale = 2;  // So that the border keeps most of its keypoints.
      if (auto* fast = std::get_if<FastOptions>(&freak->detector)) fast->levels = 4;
    }
    if (auto* orb = std::get_if<OrbOptions>(&algorithm_)) *orb = {.levels = 4, .edge_threshold = 3};
  }

  Features ExtractAt(double threshold, const ExtractInput& input, ExtractOptions options = {}) {
    options.algorithm = algorithm_;
    std::visit([&](auto& each) { SetThreshold(each, threshold); }, options.algorithm);
    return extractor_.Extract(input, options);
  }
};

TEST_P(Selecting, KeepsWhatEachMethodRanksFirstInTheUsualOrder) {
  const Features all = Extract({image_.view()});
  ASSERT_GT(all.size(), 100);
  for (const SelectionMethod method : kMethods) {
    for (const uint32_t limit : {37U, static_cast<uint32_t>(all.size()) - 1, 1000000U}) {
      const Features some = Extract({image_.view()}, {.max_features = limit, .selection = method});
      EXPECT_TRUE(BytesOf(some) == BytesOfRows(all, Selected(all, image_.size, method, limit)))
          << "method " << static_cast<int>(method) << ", limit " << limit;
      EXPECT_EQ(some.found_count, all.size());
    }
  }
}

TEST_P(Selecting, SelectsAfterTheMaskAndInAShrunkImage) {
  const TestImage image = Texture({406, 302});
  const TestImage mask = MaskOfLeftHalf(image.size);
  const Features all = Extract({image.view(), mask.view()}, {.max_size = 203});
  ASSERT_GT(all.size(), 30);
  for (const SelectionMethod method : kMethods) {
    const Features some = Extract({image.view(), mask.view()},
                                  {.max_features = 30, .selection = method, .max_size = 203});
    EXPECT_TRUE(BytesOf(some) == BytesOfRows(all, Selected(all, image.size, method, 30)))
        << static_cast<int>(method);
  }
}

TEST_P(Selecting, EvenSelectionReachesTheFaintPartsThatTheStrongestLeaveEmpty) {
  const TestImage image = Faded(image_, 0.4, 70);
  const double low = ThresholdsOf(algorithm_).given / 4;
  const auto covered = [&](uint32_t limit, SelectionMethod method) {
    return CellsCovered(
        ExtractAt(low, {image.view()}, {.max_features = limit, .selection = method}), image.size);
  };
  const size_t even = covered(64, SelectionMethod::kEven);
  EXPECT_EQ(even, covered(0, SelectionMethod::kUsual));
  EXPECT_GT(2 * even, 3 * covered(64, SelectionMethod::kStrongest));
}

TEST_P(Selecting, SelectsAmongSuppliedKeypointsAndKeepsTheirOrder) {
  const std::vector<Keypoint> keypoints = {{60, 60, 9, 0, 4},
                                           {60, 60, 8, 0, 5},
                                           {150, 60, 12, 0, 1},
                                           {61, 61, 12, 0, 3.5},
                                           {62, 60, 12, 0, 2}};
  const auto kept = [&](SelectionMethod method) {
    const Features features = Describe(
        keypoints,
        {.max_features = 2, .min_features = 9, .selection = method, .one_per_pixel = true});
    EXPECT_FALSE(features.lowered_threshold);
    return std::vector(features.source_indices.begin(), features.source_indices.end());
  };
  EXPECT_THAT(kept(SelectionMethod::kStrongest), ElementsAre(0, 1));
  EXPECT_THAT(kept(SelectionMethod::kLargest), ElementsAre(2, 3));
  EXPECT_THAT(kept(SelectionMethod::kResponseSize), ElementsAre(1, 3));
  EXPECT_THAT(kept(SelectionMethod::kEven), ElementsAre(1, 2));
}

TEST_P(Selecting, KeepsTheStrongestOfEachPixelBeforeTheLimit) {
  const TestImage image = Texture({406, 302});
  TestImage mask = testing::Flat(image.size, 1);  // It cuts through the shrunk image's pixels.
  for (size_t i = 0; i < mask.pixels.size(); i += 4) mask.pixels[i] = 0;
  const ExtractInput input = {image.view(), mask.view()};
  const Features all = Extract(input, {.max_size = 203});
  Rows rows = OnePerPixel(all, 2);
  // Only several orientations, or FAST's levels, are sure to meet in one pixel.
  if (NameOf(algorithm_) != SurfOptions::kName && !BorrowedDetector(algorithm_)) {
    ASSERT_LT(rows.size(), all.size());
  }
  EXPECT_TRUE(BytesOf(Extract(input, {.one_per_pixel = true, .max_size = 203})) ==
              BytesOfRows(all, rows));

  const Features some = Extract(input, {.max_features = 40,
                                        .selection = SelectionMethod::kStrongest,
                                        .one_per_pixel = true,
                                        .max_size = 203});
  EXPECT_EQ(some.found_count, rows.size());
  rows.resize(40);
  EXPECT_TRUE(BytesOf(some) == BytesOfRows(all, rows));
}

TEST_P(Selecting, MinFeaturesChangesNothingWhenThereAreEnough) {
  const Features plain = Extract({image_.view()});
  const Features asked =
      Extract({image_.view()}, {.min_features = static_cast<uint32_t>(plain.size())});
  EXPECT_TRUE(BytesOf(asked) == BytesOf(plain));
  EXPECT_FALSE(asked.lowered_threshold);
  EXPECT_FALSE(
      Extract({image_.view()}, {.max_features = 9, .min_features = 99999}).lowered_threshold);
}

TEST_P(Selecting, LowersTheThresholdInFogAndSaysWhichOneGivesTheResult) {
  const TestImage fog = Faded(Texture({406, 302}), 0.08);
  const TestImage mask = MaskOfLeftHalf(fog.size);
  const ExtractInput input = {fog.view(), mask.view()};
  ExtractOptions options = {.one_per_pixel = true, .max_size = 300};
  ASSERT_LT(Extract(input, options).size(), 10);

  options.min_features = 60;
  const Features lowered = Extract(input, options);
  EXPECT_GE(lowered.size(), 60);
  options.min_features = 0;
  const double reached = lowered.lowered_threshold.value_or(0);
  EXPECT_TRUE(BytesOf(lowered) == BytesOf(ExtractAt(reached, input, options)));
  const double higher = ThresholdsOf(algorithm_).whole ? reached + 1 : reached * 1.5;
  EXPECT_LT(ExtractAt(higher, input, options).size(), 60);
}

TEST_P(Selecting, LowersTheThresholdWithoutBuildingAnythingAgain) {
  const TestImage fog = Faded(image_, 0.1);
  Extractor extractor(device(), Extractor::Profiling::kOn);
  const auto builds = [&](uint32_t min_features) {
    extractor.Extract({fog.view()}, {.algorithm = algorithm_, .min_features = min_features});
    return std::ranges::count_if(extractor.TakeProfile(), [](const opencl::CommandTime& command) {
      return ::testing::Value(command.name,
                              ::testing::ContainsRegex("blur|respond|score|integrate"));
    });
  };
  const auto plain = builds(0);
  ASSERT_GT(plain, 0);
  EXPECT_EQ(builds(100), plain);
}

TEST_P(Selecting, StopsAtTheLowestThresholdAndWithinItsEstimate) {
  const double lowest = ThresholdsOf(algorithm_).lowest;
  const ExtractOptions options = {
      .algorithm = algorithm_, .min_features = UINT32_MAX, .detect_only = true};
  for (const TestImage& image : {testing::Flat({300, 200}, 253), Faded(Texture({300, 200}), 0.2)}) {
    const Features features = Extract({image.view()}, options);
    EXPECT_EQ(features.lowered_threshold, lowest);
    EXPECT_EQ(features.size() == 0, image.at(0, 0) == 253);
    const MemoryEstimate estimate = EstimateMemory({image.size}, options);
    EXPECT_LE(extractor_.device_bytes(), estimate.device_bytes);
    EXPECT_LE(BytesOf(features).size(), estimate.result_bytes);
  }
  EXPECT_FALSE(ExtractAt(lowest, {image_.view()}, options).lowered_threshold);
}

TEST_P(Selecting, GivesTheSameBytesInBands) {
  const TestImage fog = Faded(Texture({75, 803}), 0.08);
  const ExtractOptions options = {.algorithm = algorithm_,
                                  .max_features = 100,
                                  .min_features = 100,
                                  .selection = SelectionMethod::kEven,
                                  .one_per_pixel = true};
  const Features whole = Extract({fog.view()}, options);
  ASSERT_EQ(whole.size(), 100);
  ASSERT_TRUE(whole.lowered_threshold);
  EXPECT_TRUE(BytesOf(extractor_.Extract({fog.view()}, options, 1)) == BytesOf(whole));
}

INSTANTIATE_FOR_EVERY_ALGORITHM(Selecting);

TEST(LowerThreshold, EndsOnATidyThresholdThatGivesEnoughButNotManyMore) {
  const auto count = [](double threshold) {
    return static_cast<size_t>(1e-4 / std::pow(threshold, 3));
  };
  for (size_t wanted = 10; wanted < 500'000; wanted += wanted / 3) {
    std::vector<double> tried;
    const double reached =
        LowerThreshold(ThresholdsOf(SiftOptions()), wanted,
                       [&](double threshold) { return count(tried.emplace_back(threshold)); });
    EXPECT_EQ(reached, tried.back());
    EXPECT_EQ(reached, std::round(reached * 1e5) / 1e5);
    EXPECT_LE(tried.size(), 11);
    EXPECT_GE(count(reached), wanted);
    EXPECT_LT(count(reached), wanted * 3 / 2);
  }
}

}  // namespace
}  // namespace fovea
