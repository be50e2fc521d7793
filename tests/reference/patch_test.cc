// Affine shape and domain-size pooling. extractor_test.cc holds them to what all options share.

#include <gmock/gmock.h>

#include <numeric>

#include "compare.h"
#include "patch_reference.h"

namespace fovea::reference::sift {
namespace {

using testing::BytesOf;
using testing::DescriptorOf;
using testing::TestImage;
using testing::Texture;

const std::vector<SiftOptions> kAffineVariety = {
    {.affine = true},
    {.layers = 5, .max_orientations = 1, .root = true, .affine = true},
    {.layers = 2,
     .sigma = 1.2,
     .upsample = false,
     .orientation_method = SiftOrientationMethod::kLowe,
     .affine = true},
};

Matrix UnitFrame(const Features& features, size_t row) {
  Matrix frame;
  std::ranges::transform(features.affine_frames[row], frame.begin(),
                         [&](double value) { return 2 * value / features.keypoints[row].size; });
  return frame;
}

template <typename Values>
bool Within(double tolerance, const Values& ours, const Values& expected) {
  return std::ranges::equal(ours, expected,
                            [&](double a, double b) { return std::abs(a - b) <= tolerance; });
}

// Of the rows for which `holds` is true. Floats and doubles can choose different levels.
template <typename Predicate>
double Share(const Features& features, Predicate holds) {
  EXPECT_GT(features.size(), 0);
  double count = 0;
  for (size_t row = 0; row < features.size(); ++row) count += holds(row) ? 1 : 0;
  return count / static_cast<double>(features.size());
}

int OctaveOf(const Features& features, size_t row, const SiftOptions& options) {
  return (features.octaves[row] + (options.upsample ? 1 : 0)) & 255;
}

class SiftPatches : public testing::ShapeTest {
 protected:
  Features Extract(const SiftOptions& options, std::optional<SuppliedKeypoints> supplied = {}) {
    return extractor_.Extract({.image = image_.view(), .keypoints = supplied},
                              {.algorithm = options, .opencv_conventions = true});
  }

  double ShareDescribedAsTheReference(const Features& features, const SiftOptions& options) {
    const Pyramid pyramid = BuildPyramid(PlaneOf(image_), options);
    return Share(features, [&](size_t row) {
      const Keypoint& keypoint = features.keypoints[row];
      const Matrix frame =
          options.affine ? UnitFrame(features, row) : FrameOf({1, 0, 0, 1}, keypoint.angle_deg);
      return Within(1, DescriptorOf(features, row),
                    DescribePooled(pyramid, keypoint, frame, options));
    });
  }

  TestImage image_ = Texture({101, 75});
};

TEST_P(SiftPatches, PoolsAsTheReferenceDoes) {
  for (const SiftOptions& options : std::vector<SiftOptions>{
           {.dsp = true},
           {.octaves = 2, .root = true, .dsp = true, .dsp_scales = 3, .dsp_max_scale = 8},
           {.layers = 2,
            .upsample = false,
            .descriptor_type = DescriptorType::kFloat32,
            .dsp = true,
            .dsp_scales = 1},
           {.affine = true},
           {.root = true, .dsp = true, .dsp_scales = 4, .affine = true}}) {
    EXPECT_GE(ShareDescribedAsTheReference(Extract(options), options), 0.99);
  }
}

TEST_P(SiftPatches, PoolsTheMostSizesOfTheHardestEdgesWithoutOverflow) {
  for (size_t i = 0; i < image_.pixels.size(); ++i)
    image_.pixels[i] = i % image_.size.width / 12 % 2 * 255;
  const std::vector<Keypoint> keypoints = {{50, 37, 9, 0}, {0, 0, 4, 45}, {100, 74, 300, 400}};
  const SiftOptions options = {.dsp = true, .dsp_scales = 32, .dsp_min_scale = 0.9};
  EXPECT_EQ(ShareDescribedAsTheReference(Extract(options, {{keypoints}}), options), 1);
}

TEST_P(SiftPatches, PoolingChangesOnlyTheDescriptors) {
  const Features plain = Extract({});
  const Features pooled = Extract({.dsp = true, .dsp_scales = 2});
  EXPECT_TRUE(std::ranges::equal(pooled.keypoints, plain.keypoints));
  EXPECT_TRUE(pooled.affine_frames.empty());
}

TEST_P(SiftPatches, OneUsualSizeGivesNearlyThePlainDescriptor) {
  const Features plain = Extract({});
  const Features pooled =
      Extract({.dsp = true, .dsp_scales = 1, .dsp_min_scale = 1, .dsp_max_scale = 1});
  const auto alike = [&](size_t row) {
    const std::vector<float> a = DescriptorOf(plain, row);
    const std::vector<float> b = DescriptorOf(pooled, row);
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0) > 0.9 * 512 * 512;
  };
  EXPECT_GE(Share(plain, alike), 0.95);
}

TEST_P(SiftPatches, FindsFramesAsTheReferenceDoes) {
  for (const SiftOptions& options : kAffineVariety) {
    const Pyramid pyramid = BuildPyramid(PlaneOf(image_), options);
    const Features features = Extract(options);
    const auto agrees = [&](size_t row) {
      const Keypoint& k = features.keypoints[row];
      const Matrix shape = AdaptShape(pyramid, OctaveOf(features, row, options), k, options);
      return Within(1e-3, UnitFrame(features, row), FrameOf(shape, k.angle_deg));
    };
    EXPECT_GE(Share(features, agrees), 0.99);
  }
}

TEST_P(SiftPatches, OrientsInTheAdaptedPatchAsTheReferenceDoes) {
  for (const SiftOptions& options : kAffineVariety) {
    const Pyramid pyramid = BuildPyramid(PlaneOf(image_), options);
    SiftOptions round = options;
    round.affine = false;
    round.upright = true;
    const Features extrema = Extract(round);
    std::vector<Keypoint> bare;
    std::vector<Keypoint> strongest;
    std::vector<Keypoint> all;
    for (size_t row = 0; row < extrema.size(); ++row) {
      Keypoint k = extrema.keypoints[row];
      for (const double angle_deg :
           AdaptedOrientations(pyramid, OctaveOf(extrema, row, options), k, options)) {
        k.angle_deg = static_cast<float>(angle_deg);
        all.push_back(k);
        if (strongest.size() == row) strongest.push_back(k);
      }
      k.angle_deg = -1;
      bare.push_back(k);
    }
    EXPECT_GE(Agreement(Extract(options).keypoints, all, 0.2), 0.98);
    EXPECT_GE(Agreement(Extract(options, {{bare, extrema.octaves}}).keypoints, strongest, 0.2),
              0.98);
  }
}

TEST_P(SiftPatches, FrameLiesAlongAnEllipticalSpot) {
  const Matrix turn = FrameOf({1, 0, 0, 1}, 30);
  for (int y = 0; y < image_.size.height; ++y) {
    for (int x = 0; x < image_.size.width; ++x) {
      const double along = (turn[0] * (x - 50) + turn[2] * (y - 37)) / 9;
      const double across = (turn[1] * (x - 50) + turn[3] * (y - 37)) / 4;
      image_.at(x, y) = Round(30 + 200 * std::exp(-(along * along + across * across) / 2));
    }
  }
  const Features features = Extract({.affine = true});
  ASSERT_GT(features.size(), 0);
  const auto [a, b, c, d] = UnitFrame(features, 0);
  const double xx = a * a + b * b;
  const double yy = c * c + d * d;
  EXPECT_NEAR(std::atan2(2 * (a * c + b * d), xx - yy) / 2 / kDegree, 30, 1);
  // Blur rounds it off from 9 / 4.
  EXPECT_THAT((xx + yy) / 2 + std::hypot((xx - yy) / 2, a * c + b * d),
              ::testing::AllOf(::testing::Gt(1.5), ::testing::Lt(2.25)));
}

TEST_P(SiftPatches, FramesHoldTheSizeAndTheAngle) {
  const std::vector<Keypoint> supplied = {{50, 37, 9, 123}, {0, 74, 2}, {20, 20, 500, 0}};
  const SiftOptions upright = {.upright = true, .affine = true};
  for (const Features& features :
       {Extract({.affine = true}), Extract(upright), Extract({.affine = true}, {{supplied}}),
        extractor_.Extract({.image = image_.view(), .keypoints = {{supplied}}},
                           {.algorithm = upright, .max_size = 70}),
        extractor_.Extract(
            {image_.view()},
            {.algorithm = SiftOptions{.affine = true}, .max_size = 70, .detect_only = true})}) {
    ASSERT_EQ(features.affine_frames.size(), features.size());
    const auto holds = [&](size_t row) {
      const auto [a, b, c, d] = UnitFrame(features, row);
      return std::abs(a * d - b * c - 1) < 1e-4 &&
             testing::DegreesApart(AngleDeg(c, a), features.keypoints[row].angle_deg) < 0.01;
    };
    EXPECT_EQ(Share(features, holds), 1);
  }
  for (const Keypoint& keypoint : Extract(upright).keypoints) ASSERT_EQ(keypoint.angle_deg, 0);
}

TEST_P(SiftPatches, GivesTheSameBytesInBandsWhereverItsSizesLie) {
  const TestImage image = Texture({40, 1500});
  std::vector<Keypoint> supplied;
  for (int y = 0; y < 1500; y += 23)
    supplied.push_back({20, static_cast<float>(y), static_cast<float>(2 + y % 13)});
  for (const SiftOptions& sift : std::vector<SiftOptions>{
           {.dsp = true, .dsp_scales = 3},
           {.octaves = 1, .dsp = true, .dsp_scales = 2, .dsp_max_scale = 4},
           {.layers = 1, .contrast_threshold = 0.1, .sigma = 1.1, .affine = true}}) {
    ExtractInput input = {image.view()};
    // Its halo is not in the estimate, so a large supplied keypoint needs an octave that suits it.
    for (int round = 0; round < (sift.octaves == 0 ? 2 : 1); ++round) {
      const ExtractOptions options = {.algorithm = sift, .max_features = 100};
      const std::string whole = BytesOf(extractor_.Extract(input, options));
      const size_t whole_bytes = extractor_.device_bytes();
      extractor_.ReleaseMemory();
      EXPECT_TRUE(BytesOf(extractor_.Extract(input, options, 1)) == whole);
      EXPECT_LT(extractor_.device_bytes(), whole_bytes * 3 / 4);
      input.keypoints = {supplied};
    }
  }
}

INSTANTIATE_FOR_SHAPES(SiftPatches);

}  // namespace
}  // namespace fovea::reference::sift
