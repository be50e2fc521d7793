#include "fovea/sift/sift.h"

#include <gmock/gmock.h>

#include <array>
#include <map>

#include "compare.h"
#include "fovea/common/image_stage.h"
#include "fovea/sift/scale_space.h"
#include "sift_reference.h"

namespace fovea::reference::sift {
namespace {

using ::testing::FloatNear;
using ::testing::Pointwise;
using testing::TestImage;
using testing::Texture;

const std::vector<SiftOptions> kVariety = {
    {},
    {.layers = 5,
     .contrast_threshold = 0.02,
     .edge_threshold = 5,
     .max_orientations = 1,
     .root = true},
    {.layers = 2,
     .sigma = 1.2,
     .upsample = false,
     .orientation_method = SiftOrientationMethod::kLowe,
     .descriptor_type = DescriptorType::kFloat32},
    {.layers = 1, .sigma = 2.5, .octaves = 2, .max_orientations = 2},
};

// The stages after the first are given the device's own scale space, so each is judged alone.
class SiftStages : public testing::ShapeTest {
 protected:
  Pyramid DevicePyramid(const GreyView& image, const SiftOptions& options) {
    ImageStage images(lane_);
    fovea::sift::ScaleSpace space(lane_);
    const SuppliedKeypoints for_every_octave;
    const Batch batch = images.Upload(std::array{ExtractInput{image}}, 0, true);
    space.Plan(batch, options, &for_every_octave, SIZE_MAX);
    space.Build(0);
    const std::vector<float> floats = Read<float>(lane_, space.pyramid()[0], space.floats());
    Pyramid pyramid;
    for (const kernels::SiftOctave& octave : space.schedule().octaves[0]) {
      pyramid.emplace_back();
      for (size_t level = 0; level < options.layers + 3; ++level) {
        pyramid.back().push_back(Tabulate({octave.width, octave.height}, [&](int x, int y) {
          return floats[octave.offset + level * octave.plane + y * octave.pitch + x];
        }));
      }
    }
    return pyramid;
  }

  void ExpectSamePyramid(const GreyView& image, const Plane& plane, const SiftOptions& options) {
    const Pyramid ours = DevicePyramid(image, options);
    const Pyramid expected = BuildPyramid(plane, options);
    ASSERT_EQ(ours.size(), expected.size());
    for (size_t octave = 0; octave < ours.size(); ++octave) {
      for (size_t level = 0; level < ours[octave].size(); ++level) {
        ASSERT_EQ(ours[octave][level].size, expected[octave][level].size);
        ASSERT_TRUE(std::ranges::equal(ours[octave][level].values, expected[octave][level].values,
                                       [](double a, double b) { return std::abs(a - b) < 4e-4; }))
            << image.size.width << "x" << image.size.height << ", octave " << octave << ", level "
            << level << " of " << options.layers << " layers";
      }
    }
  }

  std::vector<Extremum> RefinedExtrema(const Pyramid& pyramid, const SiftOptions& options) {
    std::map<Cell, Extremum> distinct;
    for (const Cell cell : FindExtrema(pyramid, options)) {
      if (const auto extremum = Refine(pyramid, cell, options))
        distinct[extremum->cell] = *extremum;
    }
    std::vector<Extremum> extrema;
    extrema.reserve(distinct.size());
    for (const auto& [cell, extremum] : distinct) extrema.push_back(extremum);
    return extrema;
  }

  Features Extract(const SiftOptions& options, std::optional<SuppliedKeypoints> supplied = {}) {
    return extractor_.Extract({.image = image_.view(), .keypoints = supplied},
                              {.algorithm = options, .opencv_conventions = true});
  }

  void ExpectReferenceDescriptors(const Features& features, const SiftOptions& options) {
    const Pyramid pyramid = DevicePyramid(image_.view(), options);
    ASSERT_GT(features.size(), 0);
    for (size_t row = 0; row < features.size(); ++row) {
      const int octave = (features.octaves[row] + (options.upsample ? 1 : 0)) & 255;
      const int layer = features.octaves[row] >> 8 & 255;
      ASSERT_THAT(testing::DescriptorOf(features, row),
                  Pointwise(FloatNear(1),
                            Describe(pyramid, octave, layer, features.keypoints[row], options)))
          << "row " << row << " with " << options.layers << " layers";
    }
  }

  opencl::Lane lane_{device(), false};
  TestImage image_ = Texture({203, 151});
};

TEST_P(SiftStages, ScaleSpaceIsTheReferenceAtAwkwardSizes) {
  for (const Size size : {Size{1, 1}, {1, 9}, {14, 14}, {7, 300}, {601, 9}, {203, 151}}) {
    const TestImage image = Texture(size);
    for (const SiftOptions& options : kVariety)
      ExpectSamePyramid(image.view(), PlaneOf(image), options);
  }
}

TEST_P(SiftStages, ScaleSpaceIsTheReferenceWithTheWidestAndNarrowestBlurs) {
  const TestImage image = Texture({70, 45});
  ExpectSamePyramid(image.view(), PlaneOf(image), {.layers = 1, .sigma = 8});
  ExpectSamePyramid(image.view(), PlaneOf(image), {.layers = 16, .sigma = 0.5});
}

TEST_P(SiftStages, ScaleSpaceKeepsThePrecisionOfFloats) {
  Plane plane = PlaneOf(Texture({61, 47}));
  for (double& value : plane.values) value = value / 16 + 100;
  const std::vector<float> floats(plane.values.begin(), plane.values.end());
  for (const bool upsample : {true, false}) {
    ExpectSamePyramid({floats.data(), plane.size, GreyDepth::kFloat32}, plane,
                      {.upsample = upsample});
  }
}

TEST_P(SiftStages, FindsExactlyAsManyExtremaAsTheReference) {
  ImageStage images(lane_);
  IntegralImage integral(lane_);
  KeypointList list(lane_);
  PipelineContext context = {lane_, integral};
  const std::unique_ptr<Pipeline> pipeline = fovea::sift::MakeAlgorithm().make_pipeline(context);
  const auto expect_count = [&](const TestImage& image, const SiftOptions& sift) {
    const ExtractOptions options = {sift};
    const Batch batch = images.Upload(std::array{ExtractInput{image.view()}}, 0, true);
    const PipelineJob job = {batch, options};
    pipeline->Prepare(job);
    list.Reset(batch.all(), 10000);
    pipeline->Detect(list, sift.contrast_threshold, 0);
    const size_t expected = FindExtrema(DevicePyramid(image.view(), sift), sift).size();
    EXPECT_GT(expected, 10);
    EXPECT_EQ(list.ReadCounts().front().candidates, expected);
  };
  for (const SiftOptions& sift : kVariety) expect_count(image_, sift);

  // Along a stripe all samples tie, so a fifth of them are extreme within their layer.
  TestImage stripes = testing::Flat({601, 51}, 20);
  for (int y = 0; y < stripes.size.height; ++y) {
    for (int x = 0; x < stripes.size.width; ++x) stripes.at(x, y) += x % 5 < 2 ? 200 : 0;
  }
  expect_count(stripes, {});
}

TEST_P(SiftStages, RefinesAsTheReferenceDoes) {
  for (SiftOptions options : kVariety) {
    options.upright = true;
    std::vector<Keypoint> expected;
    for (const Extremum& each : RefinedExtrema(DevicePyramid(image_.view(), options), options)) {
      expected.push_back(each.keypoint);
    }
    EXPECT_GE(Agreement(Extract(options).keypoints, expected, 0), 0.998);
  }
}

TEST_P(SiftStages, OrientsAsTheReferenceDoes) {
  for (const SiftOptions& options : kVariety) {
    const Pyramid pyramid = DevicePyramid(image_.view(), options);
    std::vector<Keypoint> expected;
    for (const Extremum& extremum : RefinedExtrema(pyramid, options)) {
      for (const double angle_deg : Orientations(pyramid, extremum, options)) {
        expected.push_back(extremum.keypoint);
        expected.back().angle_deg = static_cast<float>(angle_deg);
      }
    }
    // The reference's arctangent is exact, which moves the odd sample into the next bin.
    EXPECT_GE(Agreement(Extract(options).keypoints, expected, 1), 0.98);
  }
}

TEST_P(SiftStages, DescribesAsTheReferenceDoes) {
  for (const SiftOptions& options : kVariety) ExpectReferenceDescriptors(Extract(options), options);
}

TEST_P(SiftStages, DescribesSuppliedKeypointsOnTheLevelThatTheirSizeGives) {
  const std::vector<Keypoint> keypoints = {{100, 70, 3.2F, 0},    {0, 0, 4.1F, 90},
                                           {202, 150, 12.8F, 45}, {50, 50, 0.9F, 400},
                                           {90, 80, 60, 180},     {90, 80, 3000, 10}};
  const Features features = Extract({}, SuppliedKeypoints{keypoints});
  ASSERT_THAT(features.keypoints, ::testing::ElementsAreArray(keypoints));
  std::vector<int> levels;
  for (const int32_t packed : features.octaves) levels.push_back(packed & 0xFFFF);
  EXPECT_THAT(levels, ::testing::ElementsAre(0x3FF, 0x100, 0x301, 0x0FF, 0x104, 0x505));
  ExpectReferenceDescriptors(features, {});
}

TEST_P(SiftStages, GivesASuppliedKeypointItsStrongestOrientation) {
  const Pyramid pyramid = DevicePyramid(image_.view(), {});
  std::vector<Keypoint> keypoints;
  std::vector<Keypoint> expected;
  for (Extremum extremum : RefinedExtrema(pyramid, {})) {
    keypoints.push_back(extremum.keypoint);
    keypoints.back().angle_deg = -1;
    extremum.keypoint.angle_deg = static_cast<float>(Orientations(pyramid, extremum, {}).at(0));
    expected.push_back(extremum.keypoint);
  }
  EXPECT_GE(Agreement(Extract({}, SuppliedKeypoints{keypoints}).keypoints, expected, 1), 0.98);
}

TEST_P(SiftStages, TakesOpenCvsBiasOffUnlessAskedToKeepIt) {
  const Features biased = Extract({});
  const Features plain = extractor_.Extract({image_.view()}, {});
  ASSERT_EQ(plain.size(), biased.size());
  EXPECT_TRUE(std::ranges::equal(plain.descriptors, biased.descriptors));
  EXPECT_TRUE(std::ranges::equal(plain.keypoints, biased.keypoints, [](Keypoint a, Keypoint b) {
    return a.x + 0.25F == b.x && a.y + 0.25F == b.y;
  }));
}

INSTANTIATE_FOR_SHAPES(SiftStages);

}  // namespace
}  // namespace fovea::reference::sift
