// What holds for every algorithm alike, with the kernels of both shapes.

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <future>
#include <set>
#include <tuple>

#include "every_algorithm.h"
#include "fovea/core/error.h"
#include "fovea/device_testing/devices.h"
#include "fovea/extract/self_test.h"
#include "fovea/testing/images.h"

namespace fovea {
namespace {

using testing::BytesOf;
using ::testing::ElementsAre;
using testing::EveryAlgorithm;
using ::testing::HasSubstr;
using testing::IsBuilt;
using testing::TestImage;
using testing::Texture;

// Repeats one tile, so that many responses are equal.
TestImage Tiled(Size size, const TestImage& tile) {
  TestImage image = testing::Flat(size, 0);
  for (int y = 0; y < size.height; ++y) {
    for (int x = 0; x < size.width; ++x)
      image.at(x, y) = tile.at(x % tile.size.width, y % tile.size.height);
  }
  return image;
}

void ExpectTotalOrder(const Features& features) {
  const auto key = [](const Keypoint& k) {
    return std::tuple(-k.response, k.y, k.x, k.size, k.angle_deg);
  };
  EXPECT_EQ(std::ranges::adjacent_find(features.keypoints, std::greater_equal(), key),
            features.keypoints.end());
}

TEST_P(EveryAlgorithm, OrdersByResponseThenPlace) {
  const Features features = Extract({Tiled({256, 192}, Texture({32, 32})).view()});
  std::set<float> responses;
  for (const Keypoint& keypoint : features.keypoints) responses.insert(keypoint.response);
  ASSERT_LT(2 * responses.size(), features.size());
  ExpectTotalOrder(features);
}

TEST_P(EveryAlgorithm, KeepsExactlyTheStrongestWhenOverLimit) {
  const Features all = Extract({image_.view()});
  ASSERT_GT(all.size(), 50);
  const Features some = Extract({image_.view()}, {.max_features = 50});
  EXPECT_EQ(some.size(), 50);
  EXPECT_EQ(some.found_count, all.size());
  EXPECT_TRUE(BytesOf(all).starts_with(BytesOf(some)));
  EXPECT_EQ(BytesOf(Extract({image_.view()}, {.max_features = 1000000})), BytesOf(all));
}

TEST_P(EveryAlgorithm, DetectsTheSameKeypointsWithoutDescriptors) {
  const Features full = Extract({image_.view()});
  const Features bare = Extract({image_.view()}, {.detect_only = true});
  EXPECT_TRUE(std::ranges::equal(bare.keypoints, full.keypoints));
  EXPECT_TRUE(std::ranges::equal(bare.affine_frames, full.affine_frames));
  EXPECT_EQ(bare.descriptor_format.length, 0);
  EXPECT_TRUE(bare.descriptors.empty());
}

TEST_P(EveryAlgorithm, GivesTheSameBytesWhateverRanBeforeOrBeside) {
  const std::string expected = BytesOf(Extract({image_.view()}));
  auto beside = std::async(std::launch::async, [&] {
    Extractor other(device());
    std::vector<std::string> results(3);
    for (std::string& result : results)
      result = BytesOf(other.Extract({image_.view()}, {algorithm_}));
    return results;
  });
  for (const AlgorithmOptions& before : BuiltAlgorithms()) {
    extractor_.Extract({Texture({260, 170}, 9).view()}, {before});
    EXPECT_TRUE(BytesOf(Extract({image_.view()})) == expected);
  }
  for (const std::string& result : beside.get()) EXPECT_TRUE(result == expected);
}

TEST_P(EveryAlgorithm, AppliesAMaskOfThinStripesBeforeTheLimit) {
  TestImage mask = testing::Flat(image_.size, 200);
  for (size_t i = 0; i < mask.pixels.size(); ++i) {
    if (i % image_.size.width % 3 == 0) mask.pixels[i] = 0;
  }
  const Features all = Extract({image_.view()});
  std::string expected;
  for (size_t row = 0, kept = 0; row < all.size() && kept < 30; ++row) {
    if (mask.at(std::lround(all.keypoints[row].x), std::lround(all.keypoints[row].y)) == 0)
      continue;
    expected += BytesOf(all, row);
    ++kept;
  }
  const Features masked = Extract({image_.view(), mask.view()}, {.max_features = 30});
  EXPECT_EQ(masked.size(), 30);
  EXPECT_TRUE(BytesOf(masked) == expected);
}

TEST_P(EveryAlgorithm, FindsNothingUnderAMaskOfZeros) {
  const TestImage mask = testing::Flat(image_.size, 0);
  const std::vector<Keypoint> keypoints = {{100, 70, 9}};
  EXPECT_EQ(Extract({image_.view(), mask.view()}).size(), 0);
  EXPECT_EQ(Extract({image_.view(), mask.view(), {{keypoints}}}).size(), 0);
}

TEST_P(EveryAlgorithm, SucceedsOnImagesSmallerThanItsFilters) {
  const DescriptorFormat format = Extract({image_.view()}).descriptor_format;
  for (const Size size : {Size{1, 1}, {1, 50}, {50, 1}, {5, 5}}) {
    const Features features = Extract({Texture(size).view()});
    EXPECT_EQ(features.size(), 0);
    EXPECT_EQ(features.descriptor_format, format);
  }
  for (const Size size : {Size{14, 14}, {17, 3000}, {60, 40}})
    ExpectTotalOrder(Extract({Texture(size).view()}));
  EXPECT_EQ(Extract({testing::Flat(image_.size, 99).view()}).size(), 0);
}

TEST_P(EveryAlgorithm, DescribesItsOwnKeypointsAsItDidWhenItFoundThem) {
  const Features found = Extract({image_.view()});
  const Features again = Extract(
      {.image = image_.view(), .keypoints = {{found.keypoints, found.octaves, found.class_ids}}});
  EXPECT_TRUE(BytesOf(again) == BytesOf(found));
}

TEST_P(EveryAlgorithm, DescribesEachAwkwardKeypointAsIfAloneOrVisiblyLeavesItOut) {
  const std::vector<Keypoint> keypoints = {
      {100, 70, 9},  {-1, 70, 9},    {100, 151, 9},      {1e30F, -1e30F, 9}, {100, 70, 0},
      {100, 70, -3}, {100, 70, 9},   {100, 70, 1e30F},   {100, 70, 1e-30F},  {0, 0, 9},
      {202, 150, 9}, {100, 70, 250}, {60, 60, 12, 33, 5}};
  const Features together = Describe(keypoints);
  EXPECT_THAT(together.source_indices, ::testing::IsSupersetOf({0, 6, 12}));
  size_t row = 0;
  for (size_t i = 0; i < keypoints.size(); ++i) {
    const Features alone = Describe({keypoints[i]});
    if (alone.size() == 0) continue;
    EXPECT_TRUE(i == 0 || i > 5);
    ASSERT_EQ(together.source_indices[row], i);
    EXPECT_EQ(std::tie(alone.keypoints[0].x, alone.keypoints[0].y, alone.keypoints[0].size,
                       alone.keypoints[0].response),
              std::tie(keypoints[i].x, keypoints[i].y, keypoints[i].size, keypoints[i].response));
    EXPECT_TRUE(alone.keypoints[0].angle_deg >= 0 && alone.keypoints[0].angle_deg < 360);
    for (const float value : testing::DescriptorOf(alone, 0)) ASSERT_TRUE(std::isfinite(value));
    EXPECT_TRUE(BytesOf(together, row++) == BytesOf(alone)) << i;
  }
  EXPECT_EQ(row, together.size());
  EXPECT_EQ(Describe({}).size(), 0);
}

TEST_P(EveryAlgorithm, KeepsTheStrongestSuppliedKeypointsInTheCallersOrder) {
  const std::vector<Keypoint> keypoints = {{90, 70, 9, 0, 2},
                                           {80, 70, 9, 0, 1},
                                           {-9, 70, 9, 0, 9},
                                           {70, 70, 9, 0, 3},
                                           {60, 70, 9, 0, 2}};
  const Features features = Describe(keypoints, {.max_features = 2});
  EXPECT_THAT(features.source_indices, ElementsAre(0, 3));
  EXPECT_EQ(features.found_count, 4);
}

TEST_P(EveryAlgorithm, GivesAFlatPatchAFiniteDescriptor) {
  image_ = testing::Flat(image_.size, 255);
  const Features features = Describe({{100, 70, 12}});
  ASSERT_EQ(features.size(), 1);
  EXPECT_TRUE(std::isfinite(features.keypoints[0].angle_deg));
  // Nothing differs: no gradient, and every comparison a tie, which to FREAK is a 1.
  EXPECT_THAT(testing::DescriptorOf(features, 0),
              ::testing::Each(NameOf(algorithm_) == FreakOptions::kName ? 255 : 0));
}

TEST_P(EveryAlgorithm, ShrinksFirstAndReportsInTheFullImagesCoordinates) {
  TestImage doubled = testing::Flat({406, 302}, 0);
  TestImage mask = doubled;
  for (int y = 0; y < 302; ++y) {
    for (int x = 0; x < 406; ++x)
      doubled.at(x, y) = image_.at(x / 2, y / 2), mask.at(x, y) = x < 200;
  }
  const Features small = Extract({image_.view()});
  const Features large = Extract({doubled.view()}, {.max_size = 203});
  EXPECT_TRUE(std::ranges::equal(large.descriptors, small.descriptors));
  EXPECT_TRUE(std::ranges::equal(large.keypoints, small.keypoints, [](Keypoint a, Keypoint b) {
    return std::hypot(a.x - 2 * b.x - 0.5, a.y - 2 * b.y - 0.5) < 1e-3 && a.size == 2 * b.size;
  }));

  const Features masked = Extract({doubled.view(), mask.view()}, {.max_size = 203});
  EXPECT_GT(masked.size(), large.size() / 4);
  for (const Keypoint& keypoint : masked.keypoints) ASSERT_LT(keypoint.x, 199.5);

  const std::vector<Keypoint> supplied = {{200.5F, 140.5F, 24}};
  const Features described =
      Extract({.image = doubled.view(), .keypoints = {{supplied}}}, {.max_size = 203});
  EXPECT_TRUE(std::ranges::equal(described.descriptors, Describe({{100, 70, 12}}).descriptors));
  EXPECT_EQ(described.keypoints[0].x, 200.5F);
}

TEST_P(EveryAlgorithm, GivesFloatsOfWholeLevelsWhatBytesGet) {
  const std::vector<float> floats(image_.pixels.begin(), image_.pixels.end());
  EXPECT_TRUE(BytesOf(Extract({{floats.data(), image_.size, GreyDepth::kFloat32}})) ==
              BytesOf(Extract({image_.view()})));
}

TEST_P(EveryAlgorithm, StaysWithinItsEstimateAndGivesMemoryBack) {
  const TestImage image = Texture({400, 300});
  const Features features = Extract({image.view(), image.view()}, {.max_features = 100});
  const MemoryEstimate estimate =
      EstimateMemory({.size = image.size, .masked = true}, {algorithm_, 100});
  EXPECT_LE(extractor_.device_bytes(), estimate.device_bytes);
  EXPECT_GT(extractor_.device_bytes(), estimate.device_bytes / 3);
  EXPECT_EQ(BytesOf(features).size(), estimate.result_bytes);
  extractor_.ReleaseMemory();
  EXPECT_EQ(extractor_.device_bytes(), 0);
}

TEST_P(EveryAlgorithm, GivesTheSameBytesInBandsUnderATinyLimit) {
  const TestImage image = Texture({75, 1203});
  const std::vector<float> floats(image.pixels.begin(), image.pixels.end());
  const Features found = Extract({image.view(), image.view()});
  std::vector<Keypoint> bare(found.keypoints.begin(), found.keypoints.end());
  for (Keypoint& keypoint : bare) keypoint.angle_deg = -1;
  const ExtractInput described = {.image = {floats.data(), image.size, GreyDepth::kFloat32},
                                  .keypoints = {{bare}}};
  const std::string expected = BytesOf(Extract(described));

  extractor_.ReleaseMemory();
  EXPECT_TRUE(BytesOf(extractor_.Extract({image.view(), image.view()}, {algorithm_}, 1)) ==
              BytesOf(found));
  const Workload workload = {.size = image.size, .masked = true};
  const size_t least_bytes = EstimateMemory(workload, {algorithm_}, 1).device_bytes;
  EXPECT_LE(extractor_.device_bytes(), least_bytes);
  if (!SelectsByLevel(algorithm_)) {
    // The smallest scale space is SURF's, of 16 bytes a pixel, and a band keeps some of it.
    EXPECT_LT(least_bytes + 14 * image.size.pixels(),
              EstimateMemory(workload, {algorithm_}).device_bytes);
  }
  EXPECT_TRUE(BytesOf(extractor_.Extract(described, {algorithm_}, 1)) == expected);
}

TEST_P(EveryAlgorithm, RefusesBadInputAndCarriesOn) {
  const auto refusal = [&](const ExtractInput& input, Reason reason) -> std::string {
    try {
      Extract(input);
    } catch (const Error& error) {
      if (error.reason() == reason) return error.what();
    }
    return "";
  };
  const std::vector<Keypoint> keypoints = {{1, 1, 5}, {1, std::nanf(""), 5}};
  const std::vector<int32_t> octaves = {0, 0};
  EXPECT_THAT(refusal({image_.view(), Texture({9, 9}).view()}, Reason::kInvalidMask),
              HasSubstr("9x9"));
  EXPECT_THAT(refusal({image_.view(), {}, {{keypoints}}}, Reason::kInvalidKeypoints),
              HasSubstr("keypoint 1"));
  EXPECT_THAT(refusal({image_.view(), {}, {{std::span(keypoints).first(1), octaves}}},
                      Reason::kInvalidKeypoints),
              HasSubstr("2 octaves"));
  EXPECT_THAT(refusal({}, Reason::kInvalidImage), HasSubstr("no pixels"));
  EXPECT_GT(Extract({image_.view()}).size(), 0);
}

INSTANTIATE_FOR_EVERY_ALGORITHM(EveryAlgorithm);
INSTANTIATE_TEST_SUITE_P(PooledAndAffine, EveryAlgorithm,
                         ::testing::Combine(::testing::Values(AlgorithmOptions(SiftOptions{
                                                .dsp = true, .dsp_scales = 2, .affine = true})),
                                            ::testing::Values(opencl::KernelShape::kGpu,
                                                              opencl::KernelShape::kCpu)),
                         testing::CaseName);

class Extraction : public testing::ShapeTest {};

TEST_P(Extraction, PassesItsSelfTests) {
  for (const AlgorithmOptions& algorithm : BuiltAlgorithms()) {
    EXPECT_NO_THROW(extractor_.SelfTest(algorithm));
    EXPECT_EQ(SelfTestsFor(algorithm).front().run(device()).value_or(""), "");
  }
}

TEST_P(Extraction, DropsNothingWhenAPatternOverflowsTheList) {
  TestImage dot = testing::Flat({5, 5}, 0);
  dot.at(2, 2) = 255, dot.at(3, 2) = 140, dot.at(2, 3) = 80;
  const TestImage image = Tiled({1400, 1400}, dot);
  for (const AlgorithmOptions& algorithm :
       {AlgorithmOptions(SiftOptions{.octaves = 1, .upright = true}),
        {FreakOptions{.pattern_scale = 1, .detector = FastOptions{.levels = 1}}}}) {
    const Features features =
        extractor_.Extract({image.view()}, {.algorithm = algorithm, .detect_only = true});
    std::set<std::pair<int, int>> dots;
    for (const Keypoint& k : features.keypoints) {
      if (std::min(k.x, k.y) >= 10 && std::max(k.x, k.y) < 1390) dots.emplace(k.x / 5, k.y / 5);
    }
    EXPECT_EQ(dots.size(), 276 * 276);
    ExpectTotalOrder(features);
  }
}

TEST_P(Extraction, DescribesMoreThan65535Keypoints) {
  const TestImage image = Texture({70, 70});
  const std::vector<Keypoint> keypoints(66000, {35, 35, 2, 0});
  for (const AlgorithmOptions& algorithm : BuiltAlgorithms()) {
    const Features features =
        extractor_.Extract({.image = image.view(), .keypoints = {{keypoints}}}, {algorithm});
    ASSERT_EQ(features.size(), 66000);
    EXPECT_EQ(features.source_indices.back(), 65999);
    EXPECT_TRUE(BytesOf(features, 65999) == BytesOf(features, 0));
  }
}

// Sums wrap before the corner of this image, so its features there must equal a small image's.
TEST_P(Extraction, IsExactOnANearlyWhiteImageOver17Megapixels) {
  TestImage large = testing::Flat({4352, 4352}, 254);
  TestImage small = testing::Flat({256, 256}, 254);
  for (int y = 0; y < 64; ++y) {
    for (int x = 0; x < 64; ++x)
      large.at(4192 + x, 4192 + y) = small.at(96 + x, 96 + y) =
          (x / 13 + y / 9) % 2 * (100 + x + y);
  }
  for (const AlgorithmOptions& algorithm :
       {AlgorithmOptions(SurfOptions{.octaves = 1, .upright = true}),
        {FreakOptions{.detector = FastOptions{.levels = 1}}}}) {
    if (!IsBuilt(algorithm)) continue;
    const Features expected = extractor_.Extract({small.view()}, {algorithm});
    ASSERT_GT(expected.size(), 5);
    EXPECT_TRUE(std::ranges::equal(extractor_.Extract({large.view()}, {algorithm}).descriptors,
                                   expected.descriptors))
        << NameOf(algorithm);
  }
}

TEST_P(Extraction, TheLeastEstimateHasRoomForLargePooledSizesOnTheLastOctave) {
  const TestImage image = Texture({70, 1500});
  const ExtractOptions options = {
      .algorithm =
          SiftOptions{
              .upsample = false, .octaves = 2, .dsp = true, .dsp_scales = 2, .dsp_max_scale = 8},
      .max_features = 10};
  const size_t least_bytes = EstimateMemory({image.size}, options, 1).device_bytes;
  const Features features = extractor_.Extract({image.view()}, options, least_bytes);
  EXPECT_LE(extractor_.device_bytes(), least_bytes);
  EXPECT_EQ(features.size(), 10);
  EXPECT_TRUE(BytesOf(features) == BytesOf(extractor_.Extract({image.view()}, options)));
}

TEST_P(Extraction, WorksInBandsAndPartsOnADeviceWithSmallBuffers) {
  opencl::DeviceInfo info = device().info();
  info.max_allocation_bytes = 8 << 20;
  opencl::Tuning tuning = opencl::Tuning::For(info, GetParam());
  tuning.part_rows = 1000;
  Extractor small(opencl::Device(info, {.tuning = tuning}));
  const TestImage image = Texture({150, 2200});
  for (const AlgorithmOptions& algorithm : BuiltAlgorithms()) {
    const Features expected = extractor_.Extract({image.view()}, {algorithm});
    ASSERT_GT(expected.size(), 1000);
    EXPECT_TRUE(BytesOf(small.Extract({image.view()}, {algorithm})) == BytesOf(expected));
  }
}

TEST_P(Extraction, GivesTheSameBytesWhenItDownloadsBesideDescribing) {
  opencl::Tuning tuning = opencl::Tuning::For(device().info(), GetParam());
  tuning.overlap_bytes = 1;
  tuning.part_rows = 100;
  Extractor overlapping(opencl::Device(device().info(), {.tuning = tuning}));
  const TestImage image = Texture({203, 151});
  for (const AlgorithmOptions& algorithm : BuiltAlgorithms()) {
    const Features expected = extractor_.Extract({image.view()}, {algorithm});
    ASSERT_GT(expected.size(), 20);
    for (const Features& features :
         overlapping.ExtractTogether(std::vector<ExtractInput>(2, {image.view()}), {algorithm})) {
      EXPECT_TRUE(BytesOf(features) == BytesOf(expected));
    }
  }
}

TEST_P(Extraction, GivesTheSameBytesWhenItDescribesKeypointsAsItFindsThem) {
  opencl::DeviceInfo info = device().info();
  opencl::Tuning tuning = opencl::Tuning::For(info, GetParam());
  tuning.part_rows = 300;
  tuning.as_found_pixels = 0;
  const TestImage image = Texture({150, 1500});
  for (const size_t largest_buffer_bytes : {size_t{1} << 30, size_t{8} << 20}) {  // Then in bands.
    info.max_allocation_bytes = largest_buffer_bytes;
    Extractor as_found(opencl::Device(info, {.tuning = tuning}), Extractor::Profiling::kOn);
    for (const AlgorithmOptions& algorithm : testing::EveryDetector()) {
      if (NameOf(algorithm) == SurfOptions::kName || NameOf(algorithm) == OrbOptions::kName)
        continue;  // They never do.
      const Features expected = extractor_.Extract({image.view()}, {algorithm});
      ASSERT_GT(expected.size(), 300);
      EXPECT_TRUE(BytesOf(as_found.Extract({image.view()}, {algorithm})) == BytesOf(expected));
      EXPECT_THAT(as_found.TakeProfile(),
                  ::testing::Contains(::testing::Field(&opencl::CommandTime::name,
                                                       ::testing::StrEq("fetch_descriptors"))));
    }
  }
}

TEST(EstimateMemory, FitsTwoHundredMegapixelsInFourGibibytes) {
  constexpr size_t kLimit = size_t{4} << 30;
  for (const AlgorithmOptions& algorithm : BuiltAlgorithms()) {
    EXPECT_LE(EstimateMemory({{16384, 12288}}, {algorithm}, kLimit).device_bytes, kLimit);
  }
}

TEST_P(Extraction, SaysWhenSurfIsLeftOut) {
  for (const AlgorithmOptions& algorithm :
       {AlgorithmOptions(SurfOptions()), {FreakOptions{.detector = SurfOptions()}}}) {
    const auto extract = [&] { extractor_.Extract({Texture({40, 40}).view()}, {algorithm}); };
    if (IsBuilt(SurfOptions())) {
      EXPECT_NO_THROW(extract());
    } else {
      EXPECT_THAT(extract, ::testing::ThrowsMessage<Error>(HasSubstr("FOVEA_WITH_SURF")));
    }
  }
}

INSTANTIATE_FOR_SHAPES(Extraction);

}  // namespace
}  // namespace fovea
