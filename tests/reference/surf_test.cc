#include <gmock/gmock.h>

#include <numeric>

#include "compare.h"
#include "surf_reference.h"

namespace fovea::reference::surf {
namespace {

using testing::TestImage;

class SurfStages : public testing::ShapeTest {
 protected:
  void ExpectReferenceBlobs(const SurfOptions& options, const TestImage& mask) {
    const Features features = extractor_.Extract({image_.view(), mask.view()},
                                                 {.algorithm = options, .detect_only = true});
    const std::vector<Blob> blobs = Detect(plane_, PlaneOf(mask), options);
    ASSERT_GT(blobs.size(), 20);
    ASSERT_EQ(features.size(), blobs.size());
    for (const Blob& blob : blobs) {
      size_t twins = 0;
      for (size_t row = 0; row < features.size(); ++row) {
        twins += Agreement(features.keypoints.subspan(row, 1), {&blob.keypoint, 1}, 0) == 1 &&
                 features.octaves[row] == blob.octave &&
                 features.class_ids[row] == blob.laplacian_sign;
      }
      EXPECT_EQ(twins, 1) << blob.keypoint.x << ", " << blob.keypoint.y;
    }
  }

  // A sample's rounding can flip, which moves a patch pixel by one level and a descriptor a little.
  void ExpectReferenceDescriptors(const Features& features, const SurfOptions& options) {
    size_t exact = 0;
    for (size_t row = 0; row < features.size(); ++row) {
      const std::vector<float> ours = testing::DescriptorOf(features, row);
      const std::vector<float> expected = Describe(plane_, features.keypoints[row], options);
      const double cosine = std::inner_product(ours.begin(), ours.end(), expected.begin(), 0.0);
      EXPECT_NEAR(cosine, 1, 0.005) << "size " << features.keypoints[row].size;
      exact += std::abs(cosine - 1) < 1e-5;
    }
    EXPECT_GT(exact, 0.9 * static_cast<double>(features.size()));
  }

  TestImage image_ = testing::Texture({203, 151});
  Plane plane_ = PlaneOf(image_);
};

TEST_P(SurfStages, DetectsAsTheReferenceDoes) {
  const TestImage everywhere = testing::Flat(image_.size, 1);
  ExpectReferenceBlobs({.upright = true}, everywhere);
  ExpectReferenceBlobs({.hessian_threshold = 20, .octaves = 12, .layers = 1, .upright = true},
                       everywhere);
  ExpectReferenceBlobs({.hessian_threshold = 300, .octaves = 1, .layers = 5, .upright = true},
                       everywhere);
}

TEST_P(SurfStages, DropsAFilterThatIsMostlyMasked) {
  TestImage mask = testing::Texture(image_.size, 7);
  for (uint8_t& pixel : mask.pixels) pixel = pixel > 125;
  ExpectReferenceBlobs({.upright = true}, mask);
}

TEST_P(SurfStages, OrientsAsTheReferenceDoes) {
  const Features features = extractor_.Extract({image_.view()}, {SurfOptions()});
  std::vector<Keypoint> expected(features.keypoints.begin(), features.keypoints.end());
  for (Keypoint& keypoint : expected)
    keypoint.angle_deg = static_cast<float>(Orientation(plane_, keypoint).value());
  // The reference's arctangent is exact, which moves the odd wavelet into the next sector.
  EXPECT_GE(Agreement(features.keypoints, expected, 0.02), 0.95);
  EXPECT_GE(Agreement(features.keypoints, expected, 2), 0.985);
}

TEST_P(SurfStages, DescribesAsTheReferenceDoes) {
  for (const SurfOptions& options : {SurfOptions(), {.extended = true}, {.upright = true}}) {
    ExpectReferenceDescriptors(extractor_.Extract({image_.view()}, {options}), options);
  }
}

TEST_P(SurfStages, GivesTheSameBytesWithoutAVendorsShortcut) {
  if (device().info().kind == opencl::DeviceKind::kCpu) GTEST_SKIP() << "a CPU has none";
  opencl::Tuning tuning = opencl::Tuning::For(device().info(), GetParam());
  tuning.match_ptx = 0;
  Extractor portable(opencl::Device(device().info(), {.tuning = tuning}));
  EXPECT_TRUE(testing::BytesOf(portable.Extract({image_.view()}, {SurfOptions()})) ==
              testing::BytesOf(extractor_.Extract({image_.view()}, {SurfOptions()})));
}

TEST_P(SurfStages, DescribesSuppliedKeypointsUnlessNoWaveletFits) {
  std::vector<Keypoint> keypoints;
  std::vector<int32_t> usable;
  for (const float size : {1.9F, 2.0F, 5.5F, 7.5F, 15.0F, 31.3F, 200.0F, 280.0F, 300.0F}) {
    // Sampling jumps from bilinear to nearest at the last column. The two agree only on a whole
    // row, and elsewhere the last bit of a float would decide a small window's middle sample.
    for (const Keypoint keypoint : {Keypoint{0, 0, size}, {101.3F, 75.6F, size}, {202, 20, size}}) {
      if (size >= 2 && Orientation(plane_, keypoint))
        usable.push_back(static_cast<int32_t>(keypoints.size()));
      keypoints.push_back(keypoint);
    }
  }
  const Features features =
      extractor_.Extract({.image = image_.view(), .keypoints = {{keypoints}}}, {SurfOptions()});
  EXPECT_THAT(features.source_indices, ::testing::ElementsAreArray(usable));
  ExpectReferenceDescriptors(features, {});
}

// Filters beyond 4096 pixels take another path, and their boxes hold more than 2^31.
TEST_P(SurfStages, FindsABlobOfThousandsOfPixelsOnANearlyWhiteImage) {
  constexpr int kSide = 7400;
  TestImage image = testing::Flat({kSide, kSide}, 254);
  for (int y = 2750; y < 4550; ++y) std::fill_n(&image.at(2800, y), 1800, 100);
  const Features features = extractor_.Extract(
      {image.view()}, {.algorithm = SurfOptions{.octaves = 9, .layers = 1}, .max_features = 1});
  ASSERT_EQ(features.size(), 1);
  EXPECT_NEAR(features.keypoints[0].x, 3700, 60);
  EXPECT_NEAR(features.keypoints[0].y, 3650, 60);
  EXPECT_EQ(features.octaves[0], 8);
  EXPECT_EQ(features.class_ids[0], 1);
  const std::vector<float> descriptor = testing::DescriptorOf(features, 0);
  EXPECT_NEAR(std::inner_product(descriptor.begin(), descriptor.end(), descriptor.begin(), 0.0), 1,
              1e-5);
}

INSTANTIATE_FOR_SHAPES(SurfStages);

}  // namespace
}  // namespace fovea::reference::surf
