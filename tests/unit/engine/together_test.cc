// Images that share their launches get the bytes that each would get alone.

#include <gtest/gtest.h>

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

  std::vector<TestImage> images_ = {Faint(Texture(kSize, 1)), Texture(kSize, 2),
                                    testing::Flat(kSize, 7), Faint(Texture(kSize, 3)),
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
  while (masks.size() < inputs.size()) masks.push_back(Texture(kSize, 10 + masks.size()));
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

TEST_P(Together, RefusesImagesOfDifferentSizes) {
  const std::vector<ExtractInput> inputs = {{images_[0].view()}, {image_.view()}};
  EXPECT_THROW(extractor_.ExtractTogether(inputs, {algorithm_}), Error);
}

INSTANTIATE_FOR_EVERY_ALGORITHM(Together);

class SharedLists : public testing::ShapeTest {};

TEST_P(SharedLists, OneImageThatOverflowsItsListCostsNoImageAFeature) {
  const TestImage plain = Texture({400, 400});
  TestImage dots = testing::Flat(plain.size, 0);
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
  const std::vector images = {Texture(kSize, 1), Faint(Texture(kSize, 2)), Texture(kSize, 3)};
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
