#include <gmock/gmock.h>

#include <array>
#include <numeric>
#include <random>

#include "compare.h"
#include "fovea/common/image_stage.h"
#include "fovea/common/integral_image.h"
#include "fovea/common/selector.h"
#include "plane.h"

namespace fovea::reference {
namespace {

using testing::TestImage;

class CommonStages : public testing::ShapeTest {
 protected:
  void ExpectIntegral(const TestImage& image, IntegralImage::Of what) {
    IntegralImage integral(lane_);
    const TestImage blank = testing::Flat(image.size, 0);
    const ExtractInput input = what == IntegralImage::Of::kMasks
                                   ? ExtractInput{blank.view(), image.view()}
                                   : ExtractInput{image.view()};
    integral.Build(images_.Upload({&input, 1}, 0, false), what);
    const size_t pitch = kernels::IntegralPitch(image.size.width);
    const auto sums = Read<uint32_t>(lane_, integral.sums()[0], pitch * (image.size.height + 1));
    std::vector<uint32_t> expected(image.size.width + 1);
    for (int y = 0; y <= image.size.height; ++y) {
      ASSERT_TRUE(std::equal(expected.begin(), expected.end(), &sums[y * pitch])) << "row " << y;
      uint32_t row_sum = 0;
      for (int x = 0; x < image.size.width && y < image.size.height; ++x) {
        row_sum += what == IntegralImage::Of::kPixels ? image.at(x, y) : image.at(x, y) != 0;
        expected[x + 1] += row_sum;
      }
    }
  }

  opencl::Lane lane_{device(), false};
  ImageStage images_{lane_};
};

TEST_P(CommonStages, IntegratesImagesOfAwkwardSizes) {
  for (const Size size : {Size{1, 1}, {7, 300}, {8, 8}, {1023, 3}, {1024, 17}, {2100, 35}}) {
    ExpectIntegral(testing::Texture(size), IntegralImage::Of::kPixels);
  }
}

TEST_P(CommonStages, CountsTheSetPixelsOfAMask) {
  TestImage mask = testing::Texture({99, 40});
  for (uint8_t& pixel : mask.pixels) pixel = pixel > 128 ? pixel : 0;
  ExpectIntegral(mask, IntegralImage::Of::kMasks);
}

TEST_P(CommonStages, IntegralWrapsAtTwoToTheThirtyTwo) {
  ExpectIntegral(testing::Flat({4300, 4100}, 254), IntegralImage::Of::kPixels);
}

TEST_P(CommonStages, ShrinksByAreaAveraging) {
  const TestImage image = testing::Texture({203, 151});
  for (const uint32_t max_size : {202, 100, 33, 1}) {
    const Size size = WorkingSize(image.size, max_size);
    ASSERT_EQ(size.width, max_size);
    const auto ours = Read<uint8_t>(
        lane_, images_.Upload(std::array{ExtractInput{image.view()}}, max_size, true).pixels[0],
        size.pixels());
    EXPECT_THAT(ours, ::testing::Pointwise(::testing::DoubleNear(0.501),
                                           ResizeByArea(PlaneOf(image), size).values));
  }
}

TEST_P(CommonStages, ShrinksReducedPixelsAsTheFullImageThatTheyStandFor) {
  const TestImage reduced = testing::Texture({26, 19});
  for (const Reduction reduction :
       {Reduction{{203, 151}, 8}, {{201, 147}, 8, 7, 5}, {{52, 37}, 2, 0, 1}}) {
    const Plane full = Tabulate(reduction.full, [&](int x, int y) {
      return reduced.at((x + reduction.overhang_left) / reduction.factor,
                        (y + reduction.overhang_top) / reduction.factor);
    });
    for (const uint32_t max_size : {26, 25, 14, 1}) {
      const Size size = WorkingSize(reduction.full, max_size);
      const Batch shrunk =
          images_.Upload(std::array{ExtractInput{.image = reduced.view(), .reduction = reduction}},
                         max_size, true);
      EXPECT_THAT(
          Read<uint8_t>(lane_, shrunk.pixels[0], size.pixels()),
          ::testing::Pointwise(::testing::DoubleNear(0.501), ResizeByArea(full, size).values));
    }
  }
}

TEST_P(CommonStages, RoundsFloatsToBytesAndHoldsThemInRange) {
  const std::vector<float> floats = {-3, 0.4F, 1.5F, 2.5F, 254.6F, 1e9F, std::nanf(""), 77};
  const Batch image = images_.Upload(
      std::array{ExtractInput{GreyView{floats.data(), {4, 2}, GreyDepth::kFloat32}}}, 0, false);
  EXPECT_THAT(Read<uint8_t>(lane_, image.pixels[0], 8),
              ::testing::ElementsAre(0, 0, 2, 2, 255, 255, 0, 77));
}

// Through supplied keypoints, the one way to choose what the sort is given.
TEST_P(CommonStages, SelectsAsAStableSortDoesAtEveryBoundaryOfItsRuns) {
  const TestImage image = testing::Flat({9, 9}, 0);
  std::mt19937 random(1);
  for (const size_t count : {2, 15, 16, 17, 64, 65, 511, 512, 513, 4097, 32768, 32769, 40000}) {
    std::vector<Keypoint> keypoints(count);
    for (Keypoint& keypoint : keypoints)
      keypoint = {4, 4, 7, 0, static_cast<float>(random() % 50) - 25};
    std::vector<int32_t> expected(count);
    std::iota(expected.begin(), expected.end(), 0);
    std::ranges::stable_sort(expected, {}, [&](int32_t i) { return -keypoints[i].response; });
    expected.resize(count / 2);
    std::ranges::sort(expected);

    const Features features =
        extractor_.Extract({.image = image.view(), .keypoints = {{keypoints}}},
                           {.algorithm = FreakOptions{.pattern_scale = 1},
                            .max_features = static_cast<uint32_t>(count / 2),
                            .detect_only = true});
    EXPECT_TRUE(std::ranges::equal(features.source_indices, expected)) << count;
  }
}

INSTANTIATE_FOR_SHAPES(CommonStages);

TEST(ShareLimit, GivesExactlyTheLimitAndNoGroupMoreThanItHas) {
  const std::vector<double> weights = {4, 2, 1, 1};
  const auto share = [&](uint32_t limit, const std::vector<uint32_t>& available) {
    return ShareLimit(limit, weights, available);
  };
  EXPECT_THAT(share(80, {99, 99, 99, 99}), ::testing::ElementsAre(40, 20, 10, 10));
  EXPECT_THAT(share(80, {0, 99, 99, 5}), ::testing::ElementsAre(0, 50, 25, 5));
  EXPECT_THAT(share(10, {1, 2, 3, 4}), ::testing::ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(share(1, {0, 0, 0, 4}), ::testing::ElementsAre(0, 0, 0, 1));
}

}  // namespace
}  // namespace fovea::reference
