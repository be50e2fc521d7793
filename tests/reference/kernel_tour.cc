// Runs every kernel on images small enough for Oclgrind, which checks each access as it goes.

#include <vector>

#include "fovea/device_testing/devices.h"
#include "fovea/match/matcher.h"
#include "fovea/testing/images.h"
#include "match_reference.h"

namespace fovea {
namespace {

using testing::TestImage;
using testing::Texture;

class KernelTour : public testing::ShapeTest {
 protected:
  size_t Count(const ExtractInput& input, const ExtractOptions& options) {
    // Fresh buffers, so that a stray access cannot hide in one that an earlier image made large.
    extractor_.ReleaseMemory();
    return extractor_.Extract(input, options).size();
  }

  void Tour(const AlgorithmOptions& algorithm, Size size) {
    const TestImage image = Texture(size);
    TestImage mask = testing::Flat(size, 1);
    mask.at(size.width / 2, size.height / 2) = 0;
    EXPECT_GT(Count({image.view(), mask.view()}, {.algorithm = algorithm, .max_features = 6}), 1);

    const std::vector<Keypoint> awkward = {
        {0, 0, 3},       {18, 16, 1e30F}, {9, 8, 1e-30F}, {-5, 1e20F, 9}, {9.5F, 8, 2, 0},
        {9.5F, 8, 2, 0}, {9, 8, 28},      {9, 8, 0},      {9, 8, -4},     {18.4F, 16.4F, 5, 1e9F}};
    const std::vector<int32_t> wild_octaves = {-1,   0x7FFFFFFF, 0xFFFF, 0, 99,
                                               0x80, 0xFF00,     1,      2, 3};
    const TestImage small = Texture({19, 17});
    const std::vector<float> floats(small.pixels.begin(), small.pixels.end());
    EXPECT_GT(Count({.image = small.view(), .keypoints = {{awkward}}}, {algorithm}), 1);
    EXPECT_EQ(Count({.image = {floats.data(), small.size, GreyDepth::kFloat32},
                     .keypoints = {{awkward, wild_octaves}}},
                    {.algorithm = algorithm, .max_features = 2, .max_size = 18}),
              2);
    EXPECT_EQ(Count({Texture({1, 1}).view()}, {algorithm}), 0);
    EXPECT_EQ(Count({.image = Texture({2, 2}).view(), .reduction = {{{9, 9}, 8, 7, 0}}},
                    {.algorithm = algorithm, .max_size = 1}),
              0);
  }
};

TEST_P(KernelTour, Sift) { Tour(SiftOptions(), {37, 29}); }

TEST_P(KernelTour, SiftWithPatches) {
  Tour(SiftOptions{.layers = 2, .sigma = 1.2, .dsp = true, .dsp_scales = 2, .affine = true},
       {25, 21});
}

TEST_P(KernelTour, SiftWithItsUnrolledBlurs) {
  // A small octave would get its levels at once, by the looped blur.
  opencl::Tuning tuning = opencl::Tuning::For(device().info(), GetParam());
  tuning.blur_at_once_pixels = 0;
  Extractor extractor(opencl::Device(device().info(), {.tuning = tuning}));
  EXPECT_GT(extractor.Extract({Texture({21, 25}).view()}, {.detect_only = true}).size(), 0);
}

TEST_P(KernelTour, ImagesThatShareLaunches) {
  // The last has the least room after it, and is the smallest, so most of its groups are spare.
  const std::vector images = {Texture({23, 35}, 1), Texture({41, 25}, 2), Texture({2, 9}, 3)};
  std::vector<ExtractInput> inputs;
  inputs.reserve(images.size());
  for (const TestImage& image : images) inputs.push_back({image.view(), image.view()});
  for (AlgorithmOptions algorithm : BuiltAlgorithms()) {
    if (auto* sift = std::get_if<SiftOptions>(&algorithm)) *sift = {.layers = 1, .octaves = 2};
    extractor_.ReleaseMemory();
    const ExtractOptions options = {.algorithm = algorithm, .max_features = 1, .max_size = 37};
    EXPECT_EQ(extractor_.ExtractTogether(inputs, options).size(), 3);
  }
}

TEST_P(KernelTour, KeypointsThatAreDescribedAsFound) {
  opencl::Tuning tuning = opencl::Tuning::For(device().info(), GetParam());
  tuning.as_found_pixels = 0;
  tuning.overlap_bytes = 1;
  tuning.short_sort_keys = 0;
  tuning.sort_run = 16;
  Extractor extractor(opencl::Device(device().info(), {.tuning = tuning}));
  // Corners near the border are left out, but stay on the list.
  const FreakOptions freak = {.pattern_scale = 9, .detector = FastOptions{5, 1}};
  EXPECT_GT(extractor.Extract({Texture({35, 31}).view()}, {freak}).size(), 0);
}

TEST_P(KernelTour, Bands) {
  const TestImage image = Texture({24, 400});
  for (AlgorithmOptions algorithm : BuiltAlgorithms()) {
    if (auto* sift = std::get_if<SiftOptions>(&algorithm))
      *sift = {.layers = 1, .sigma = 1.1, .octaves = 2};
    if (SelectsByLevel(algorithm)) continue;  // A pyramid of bytes has no bands.
    extractor_.ReleaseMemory();
    EXPECT_GT(
        extractor_.Extract({image.view()}, {.algorithm = algorithm, .max_features = 5}, 1).size(),
        0);
  }
}

TEST_P(KernelTour, Surf) {
  for (const AlgorithmOptions& algorithm : BuiltAlgorithms()) {
    if (NameOf(algorithm) == SurfOptions::kName)
      Tour(SurfOptions{.hessian_threshold = 10}, {101, 47});
  }
}

TEST_P(KernelTour, Freak) {
  Tour(FreakOptions{.pattern_scale = 4, .detector = FastOptions{5, 3}}, {53, 41});
}

TEST_P(KernelTour, Orb) {
  Tour(OrbOptions{.levels = 3, .edge_threshold = 0, .first_level = 1, .patch_size = 5}, {29, 21});
}

TEST_P(KernelTour, Match) {
  using enum DescriptorType;
  for (const DescriptorFormat format :
       {DescriptorFormat{kUint8, 5}, {kFloat32, 2}, {kBinary, 3}, {kTwoBit, 3}}) {
    const reference::DescriptorSet query = reference::RandomSet(19, format, 256, 1);
    const reference::DescriptorSet train = reference::RandomSet(35, format, 256, 2);
    constexpr MatchOptions kOptions = {.ratio = 1, .two_way_ratio = true, .second_nearest = true};
    EXPECT_EQ(Matcher(device()).Find(query.view(), train.view(), kOptions),
              reference::FindMatches(query.view(), train.view(), kOptions).matches);
  }
}

TEST_P(KernelTour, Selection) {
  const ExtractOptions options = {
      .algorithm = FreakOptions{.pattern_scale = 1, .detector = FastOptions{60, 2}},
      .max_features = 9,
      .min_features = 9,
      .selection = SelectionMethod::kEven,
      .one_per_pixel = true,
      .detect_only = true};
  const TestImage image = Texture({37, 29});
  EXPECT_EQ(Count({image.view(), image.view()}, options), 9);
  const std::vector<Keypoint> corners(12, {33, 25, 7});
  EXPECT_EQ(Count({.image = image.view(), .keypoints = {{corners}}}, options), 9);
}

INSTANTIATE_FOR_SHAPES(KernelTour);

}  // namespace
}  // namespace fovea
