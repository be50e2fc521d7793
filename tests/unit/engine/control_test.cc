// What keeps an extraction in bounds: short steps, the memory budget, and an error for each image.

#include <gmock/gmock.h>

#include <vector>

#include "every_algorithm.h"
#include "fovea/extract/work.h"
#include "fovea/opencl/context.h"

namespace fovea {
namespace {

using testing::BytesOf;
using testing::TestImage;
using testing::Texture;

TestImage Checkerboard(Size size) {
  TestImage image = testing::Flat(size, 0);
  for (int y = 0; y < size.height; ++y) {
    for (int x = 0; x < size.width; ++x) image.at(x, y) = (x / 5 + y / 5) % 2 * 255;
  }
  return image;
}

class ShortSteps : public testing::EveryAlgorithm {
 protected:
  Extractor cut_{testing::DeviceWithShortSteps(std::get<1>(GetParam()))};
};

TEST_P(ShortSteps, GiveTheSameBytesAndCanStopTheWork) {
  const std::vector<Keypoint> supplied(50, {100, 75, 30});
  for (const ExtractInput& input :
       {ExtractInput{image_.view()},
        ExtractInput{.image = image_.view(), .keypoints = {{supplied}}}}) {
    int steps = 0;
    const auto stop_at = [&](int last) {
      steps = 0;
      const auto checkpoint = [&] {
        if (++steps == last) throw Error(Reason::kCancelled, "");
      };
      return cut_.ExtractEach({&input, 1}, {algorithm_}, {.checkpoint = checkpoint}).front();
    };
    EXPECT_EQ(std::get<Error>(stop_at(4)).reason(), Reason::kCancelled);
    EXPECT_EQ(steps, 4);
    EXPECT_TRUE(BytesOf(std::get<Features>(stop_at(0))) == BytesOf(Extract(input)));
    EXPECT_GT(steps, 4);
  }
}

INSTANTIATE_FOR_EVERY_ALGORITHM(ShortSteps);

class Control : public testing::ShapeTest {
 protected:
  void TearDown() override { device().context().budget().SetLimit(SIZE_MAX); }

  std::string Alone(const TestImage& image) {
    return BytesOf(Extractor(device()).Extract({image.view()}, {}));
  }

  TestImage plain_ = Texture({240, 240});
  TestImage dense_ = Checkerboard({240, 240});
};

TEST_P(Control, AnImageThatIsNotApprovedOrNotValidFailsAlone) {
  const std::vector<ExtractInput> inputs = {{plain_.view()}, {plain_.view()}, {plain_.view()}};
  const auto approve = [](size_t image, size_t rows, size_t bytes) {
    EXPECT_EQ(bytes, rows * (28 + 128));
    if (image == 1) throw Error(Reason::kLimitExceeded, "");
  };
  std::vector<ExtractResult> results = extractor_.ExtractEach(inputs, {}, {.approve = approve});
  EXPECT_EQ(std::get<Error>(results[1]).reason(), Reason::kLimitExceeded);
  for (const int i : {0, 2}) EXPECT_TRUE(BytesOf(std::get<Features>(results[i])) == Alone(plain_));

  const std::vector<ExtractInput> one_empty = {{{nullptr, plain_.size}}, {plain_.view()}};
  results = extractor_.ExtractEach(one_empty, {});
  EXPECT_EQ(std::get<Error>(results[0]).reason(), Reason::kInvalidImage);
  EXPECT_TRUE(BytesOf(std::get<Features>(results[1])) == Alone(plain_));
}

TEST_P(Control, ADenseImageThatOutgrowsTheBudgetFailsAlone) {
  const std::string right = Alone(plain_);
  opencl::MemoryBudget& budget = device().context().budget();
  const size_t limit_bytes = EstimateMemory({plain_.size}, {}).device_bytes * 7 / 8;
  budget.SetLimit(limit_bytes);
  const std::vector<ExtractInput> inputs = {{plain_.view()}, {dense_.view()}, {plain_.view()}};
  const ExtractControl control = {
      .checkpoint = [&] { EXPECT_LE(budget.used_bytes(), limit_bytes); }};
  const std::vector<ExtractResult> results = extractor_.ExtractEach(inputs, {}, control);
  EXPECT_EQ(std::get<Error>(results[1]).reason(), Reason::kOutOfMemory);
  for (const int i : {0, 2}) EXPECT_TRUE(BytesOf(std::get<Features>(results[i])) == right);
}

TEST_P(Control, ALargeImageThatDoesNotFitFailsAloneAmongSmallOnes) {
  const std::string right = Alone(plain_);
  const TestImage large = Texture({500, 400});
  device().context().budget().SetLimit(EstimateMemory({plain_.size}, {}).device_bytes);
  const std::vector<ExtractInput> inputs = {{plain_.view()}, {large.view()}, {plain_.view()}};
  const std::vector<ExtractResult> results = extractor_.ExtractEach(inputs, {});
  EXPECT_EQ(std::get<Error>(results[1]).reason(), Reason::kOutOfMemory);
  for (const int i : {0, 2}) EXPECT_TRUE(BytesOf(std::get<Features>(results[i])) == right);
}

TEST_P(Control, ADenseImageGoesIntoBandsToStayWithinItsLimit) {
  const TestImage tall = Checkerboard({150, 1600});
  const ExtractOptions options = {SiftOptions{.descriptor_type = DescriptorType::kFloat32}};
  const std::string right = BytesOf(extractor_.Extract({tall.view()}, options));
  const size_t limit_bytes = extractor_.device_bytes() / 8 * 7;
  ASSERT_GT(limit_bytes, EstimateMemory({tall.size}, options).device_bytes);
  extractor_.ReleaseMemory();
  device().context().budget().SetLimit(limit_bytes);
  EXPECT_TRUE(BytesOf(extractor_.Extract({tall.view()}, options, limit_bytes)) == right);
}

INSTANTIATE_FOR_SHAPES(Control);

TEST(Work, AHugeImageSharesNoLaunchHoweverFarItIsShrunk) {
  const ExtractOptions options = {.max_size = 640};
  EXPECT_EQ(MostTogether({640, 480}, options, {}), 8);
  EXPECT_EQ(MostTogether({1600, 1200}, options, {}), 8);
  EXPECT_EQ(MostTogether({8000, 6000}, options, {}), 1);
}

TEST(Work, CountsWhatMultipliesIt) {
  constexpr Size kImage = {640, 480};
  const double usual = EstimateWork(kImage, {}, nullptr).total();
  EXPECT_EQ(usual, kImage.pixels());
  EXPECT_GT(EstimateWork(kImage, {.min_features = 9}, nullptr).total(), 3 * usual);
  EXPECT_GT(EstimateWork(kImage, {}, nullptr, 100'000).total(), 10 * usual);

  const auto of_one = [&](float size, const AlgorithmOptions& algorithm, std::vector<int> octaves) {
    const std::vector<Keypoint> keypoints = {{9, 9, size}};
    const SuppliedKeypoints supplied = {keypoints, octaves};
    return EstimateWork(kImage, {algorithm}, &supplied).keypoints;
  };
  for (const float size : {0.0F, -1.0F, 500.0F, 1e38F}) {
    EXPECT_LT(of_one(size, SiftOptions(), {}), 200) << "a size chooses its octave";
  }
  EXPECT_GT(of_one(500, SiftOptions(), {255}), 100'000);
  EXPECT_GT(of_one(500, SiftOptions{.octaves = 1}, {}), 100'000);
  EXPECT_EQ(of_one(500, FreakOptions(), {}), 100);
  if (testing::IsBuilt(SurfOptions())) {
    EXPECT_GT(of_one(500, SurfOptions(), {}), 90'000);
  }
}

}  // namespace
}  // namespace fovea
