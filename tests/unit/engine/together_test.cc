// Images that share their launches get the bytes that each would get alone, whatever their sizes.

#include <gtest/gtest.h>

#include <algorithm>
#include <string_view>
#include <vector>

#include "every_algorithm.h"
#include "fovea/core/error.h"

namespace fovea {
namespace {

using testing::BytesOf;
using testing::TestImage;
using testing::Texture;

constexpr Size kSize = {131, 97};

TestImage Faint(TestImage image) {
  for (uint8_t& pixel : image.pixels) pixel = 100 + pixel / 12;
  return image;
}

class Together : public testing::EveryAlgorithm {
 protected:
  void ExpectAsAlone(const std::vector<ExtractInput>& inputs, ExtractOptions options) {
    options.algorithm = algorithm_;
    const std::vector<Features> results = extractor_.ExtractTogether(inputs, options);
    ASSERT_EQ(results.size(), inputs.size());
    EXPECT_GT(results.back().size(), 0);
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Features expected = alone_.Extract(inputs[i], options);
      EXPECT_TRUE(BytesOf(results[i]) == BytesOf(expected)) << "image " << i;
      EXPECT_EQ(results[i].found_count, expected.found_count);
      EXPECT_EQ(results[i].lowered_threshold, expected.lowered_threshold);
    }
  }

  std::vector<ExtractInput> Inputs() const {
    std::vector<ExtractInput> inputs;
    inputs.reserve(images_.size());
    for (const TestImage& image : images_) inputs.push_back({image.view()});
    return inputs;
  }

  // None has both the most columns and the most rows, and their numbers of octaves differ.
  std::vector<TestImage> images_ = {Faint(Texture(kSize, 1)), Texture({70, 155}, 2),
                                    testing::Flat({40, 33}, 7), Faint(Texture({150, 83}, 3)),
                                    Texture(kSize, 4)};
  Extractor alone_{device()};
};

TEST_P(Together, GivesEachImageItsOwnBytesWhateverRanBefore) {
  const std::vector<ExtractInput> inputs = Inputs();
  ExpectAsAlone({inputs[1], inputs[4]}, {});
  Extract({image_.view()});
  ExpectAsAlone(inputs, {});
  EXPECT_TRUE(BytesOf(Extract(inputs[1])) == BytesOf(alone_.Extract(inputs[1], {algorithm_})));
}

TEST_P(Together, ShrinksMasksAndSelectsEachImageByItself) {
  std::vector<ExtractInput> inputs = Inputs();
  std::vector<TestImage> masks;
  while (masks.size() < inputs.size())
    masks.push_back(Texture(images_[masks.size()].size, 10 + masks.size()));
  for (size_t i = 0; i < inputs.size(); ++i) {
    for (uint8_t& pixel : masks[i].pixels) pixel = pixel > 100 ? 1 : 0;
    inputs[i].mask = masks[i].view();
  }
  ExpectAsAlone(inputs, {.max_features = 9,
                         .selection = SelectionMethod::kEven,
                         .one_per_pixel = true,
                         .max_size = 120});
}

TEST_P(Together, LowersTheThresholdOnlyForTheImagesThatNeedIt) {
  ExpectAsAlone(Inputs(), {.min_features = 15});
}

TEST_P(Together, TakesTheThinnestImagesAndAFullBatch) {
  images_ = {Texture({1, 1}), Texture({2, 90}), Texture({600, 2}), Texture({7, 7})};
  for (int side = 13; images_.size() < 16; side += 7)
    images_.push_back(Texture({side, 150 - side}));
  ExpectAsAlone(Inputs(), {});
}

// A small octave gets its levels in another way, so these images' launches hold different jobs.
TEST_P(Together, TakesImagesOnEitherSideOfASmallOctave) {
  images_ = {Texture({150, 160}), Texture({170, 160})};
  ExpectAsAlone(Inputs(), {.max_features = 50});
}

TEST_P(Together, ShrinksOnlyTheImagesThatAreTooLarge) {
  std::vector<ExtractInput> inputs = Inputs();
  inputs[0].reduction = {{262, 194}, 2};
  inputs[1].reduction = {{277, 619}, 4, 3, 0};
  ExpectAsAlone(inputs, {.max_size = 131});

  std::vector<std::vector<float>> floats;
  floats.reserve(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    floats.emplace_back(images_[i].pixels.begin(), images_[i].pixels.end());
    for (float& pixel : floats[i]) pixel = pixel * 0.93F + 0.5F;
    inputs[i].image = {floats[i].data(), images_[i].size, GreyDepth::kFloat32};
  }
  ExpectAsAlone(inputs, {.max_size = 131});
}

TEST_P(Together, AddsNoLaunchForBlankImagesOfAnotherSize) {
  Extractor extractor(device(), Extractor::Profiling::kOn);
  const auto launches = [&](const std::vector<ExtractInput>& inputs) {
    extractor.ExtractTogether(inputs, {algorithm_});
    return std::ranges::count_if(extractor.TakeProfile(), [](const opencl::CommandTime& command) {
      return command.name != std::string_view("upload");
    });
  };
  const ExtractInput blank = Inputs()[2];
  launches({blank});  // The first use also sets the pipeline up.
  EXPECT_EQ(launches({blank, {image_.view()}, blank}), launches({{image_.view()}}));
}

TEST_P(Together, TakesNoMoreThanTheLargestEstimateForEachImage) {
  images_ = {Texture({500, 110}), Texture({60, 60}), Texture({110, 480}), Texture({230, 230})};
  const ExtractOptions options = {.algorithm = algorithm_, .max_features = 20};
  std::vector<ExtractInput> inputs;
  size_t largest_bytes = 0;
  for (const TestImage& image : images_) {
    inputs.push_back({image.view(), image.view()});
    largest_bytes = std::max(
        largest_bytes, EstimateMemory({.size = image.size, .masked = true}, options).device_bytes);
  }
  extractor_.ExtractTogether(inputs, options);
  EXPECT_LE(extractor_.device_bytes(), inputs.size() * largest_bytes);
}

TEST_P(Together, RefusesImagesOfWhichOnlySomeHaveMasks) {
  const std::vector<ExtractInput> inputs = {{image_.view()}, {image_.view(), image_.view()}};
  EXPECT_THROW(extractor_.ExtractTogether(inputs, {algorithm_}), Error);
}

INSTANTIATE_FOR_EVERY_ALGORITHM(Together);

class SharedLists : public testing::ShapeTest {};

TEST_P(SharedLists, OneImageThatOverflowsItsListCostsNoImageAFeature) {
  const TestImage plain = Texture({300, 410});
  TestImage dots = testing::Flat({400, 400}, 0);
  for (int y = 0; y < 400; y += 4) {
    for (int x = 0; x < 400; x += 4) dots.at(x, y) = 255;
  }
  const std::vector<ExtractInput> inputs = {{plain.view()}, {dots.view()}, {plain.view()}};
  const ExtractOptions options = {
      FreakOptions{.pattern_scale = 1, .detector = FastOptions{.threshold = 30, .levels = 1}}};
  const std::vector<Features> results = extractor_.ExtractTogether(inputs, options);
  EXPECT_GT(results[1].size(), 9000);
  for (size_t i = 0; i < inputs.size(); ++i)
    EXPECT_TRUE(BytesOf(results[i]) == BytesOf(extractor_.Extract(inputs[i], options)));
}

INSTANTIATE_FOR_SHAPES(SharedLists);

class SharedPatches : public testing::ShapeTest {};

TEST_P(SharedPatches, PoolingAndAffineShapeGiveEachImageItsOwnBytes) {
  const std::vector images = {Texture(kSize, 1), Faint(Texture({97, 140}, 2)),
                              Texture({120, 43}, 3)};
  const std::vector<ExtractInput> inputs = {
      {images[0].view()}, {images[1].view()}, {images[2].view()}};
  Extractor alone(device());
  for (const SiftOptions& sift :
       {SiftOptions{.dsp = true, .dsp_scales = 3}, SiftOptions{.affine = true},
        SiftOptions{.dsp = true, .dsp_scales = 3, .affine = true}}) {
    const ExtractOptions options = {.algorithm = sift, .min_features = 15};
    const std::vector<Features> results = extractor_.ExtractTogether(inputs, options);
    EXPECT_TRUE(results[1].lowered_threshold);
    for (size_t i = 0; i < inputs.size(); ++i) {
      EXPECT_GE(results[i].size(), 15);
      EXPECT_TRUE(BytesOf(results[i]) == BytesOf(alone.Extract(inputs[i], options)))
          << "image " << i << ", dsp " << sift.dsp << ", affine " << sift.affine;
    }
  }
}

INSTANTIATE_FOR_SHAPES(SharedPatches);

}  // namespace
}  // namespace fovea
