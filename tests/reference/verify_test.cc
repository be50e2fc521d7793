#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>

#include "fovea/device_testing/devices.h"
#include "fovea/verify/verifier.h"
#include "verify_reference.h"
#include "verify_scene.h"

namespace fovea::testing {
namespace {

using ::testing::HasSubstr;
using enum GeometryKind;
using enum GeometryModel;

constexpr Matrix3 kNone = {};

// How many matches have the first flag and not the second.
size_t Beyond(const std::vector<uint8_t>& flags, const std::vector<uint8_t>& others) {
  return std::inner_product(flags.begin(), flags.end(), others.begin(), size_t{0}, std::plus(),
                            std::greater());
}

double RmsError(const Scene& scene, GeometryModel model, const Matrix3& matrix) {
  const std::vector<double> errors = Errors(scene.Pair(), model, matrix);
  double squares = 0;
  for (size_t i = 0; i < errors.size(); ++i) squares += scene.inliers[i] * errors[i] * errors[i];
  return std::sqrt(squares / static_cast<double>(std::ranges::count(scene.inliers, 1)));
}

// Of two matrices of unit norm, whose sign means nothing.
double Apart(const Matrix3& a, const Matrix3& b) {
  return std::sqrt(
      std::abs(2 - 2 * std::abs(std::inner_product(a.begin(), a.end(), b.begin(), 0.0))));
}

// All the true matches are found, and of the others only the few that happen to fit.
void ExpectInliers(const TwoViewGeometry& found, const Scene& scene) {
  ASSERT_EQ(found.inliers.size(), scene.inliers.size());
  EXPECT_EQ(Beyond(scene.inliers, found.inliers), 0);
  EXPECT_LE(Beyond(found.inliers, scene.inliers), 5 + std::ranges::count(scene.inliers, 0) / 40);
}

void ExpectDegenerate(const TwoViewGeometry& found, const Scene& scene) {
  EXPECT_EQ(found, TwoViewGeometry{.inliers = std::vector<uint8_t>(scene.matches.size())});
}

class Verification : public ShapeTest {
 protected:
  std::string Refusal(const MatchedPair& pair, const VerifyOptions& options = {}) {
    try {
      verifier_.Verify(pair, options);
    } catch (const Error& error) {
      return error.what();
    }
    return "no error";
  }

  Verifier verifier_{device()};
};
INSTANTIATE_FOR_SHAPES(Verification);

TEST_P(Verification, PassesItsSelfTest) { EXPECT_NO_THROW(verifier_.SelfTest()); }

TEST_P(Verification, FitsAsWellAsTheDoublePrecisionReference) {
  for (uint32_t seed = 1; seed <= 4; ++seed) {
    for (const GeometryModel model : {kFundamental, kHomography}) {
      const Scene scene = MakeScene(
          {.layout = model == kHomography ? Layout::kPlanar : Layout::kDeep, .seed = seed});
      const TwoViewGeometry found = verifier_.Verify(scene.Pair(), {.model = model});
      const Matrix3 matrix =
          (model == kHomography ? found.homography : found.fundamental).value_or(kNone);
      const Matrix3 reference = ReferenceRansac(scene.Pair(), model);
      EXPECT_EQ(found.kind, model == kHomography ? kPlanarOrPanoramic : kUncalibrated);
      EXPECT_EQ(found.inliers, Inliers(scene.Pair(), model, matrix));
      EXPECT_LE(Beyond(Inliers(scene.Pair(), model, reference), found.inliers), 2);
      EXPECT_LE(RmsError(scene, model, matrix), 1.01 * RmsError(scene, model, reference));
      EXPECT_NEAR(std::inner_product(matrix.begin(), matrix.end(), matrix.begin(), 0.0), 1, 1e-12);
      ExpectInliers(found, scene);
    }
  }
}

TEST_P(Verification, FindsTheTrueEssentialMatrixOfTwoDifferentCameras) {
  const Camera other = {2000, 1500, 1100, 1150, 1040, 700};
  for (uint32_t seed = 1; seed <= 4; ++seed) {
    const Scene scene = MakeScene({.seed = seed, .to = other});
    const TwoViewGeometry found = verifier_.Verify(scene.Pair(kKnownLens, other));
    EXPECT_EQ(found.kind, kCalibrated);
    ExpectInliers(found, scene);
    const Matrix3 essential = found.essential.value_or(kNone);
    EXPECT_LT(Apart(essential, scene.essential), 0.01);
    const auto [least, middle, most] = SingularValues(essential);
    EXPECT_NEAR(least, 0, 1e-6);
    EXPECT_NEAR(middle, most, 1e-6);
    const Matrix3 in_rays =
        Product(Product({1100, 0, 0, 0, 1150, 0, 1040, 700, 1}, found.fundamental.value_or(kNone)),
                Intrinsics(kKnownLens));
    EXPECT_NEAR(SingularValues(Unit(in_rays))[0], 0, 1e-6);
    EXPECT_LT(Apart(Unit(in_rays), scene.essential), 0.05);
  }
}

TEST_P(Verification, IsUncalibratedWithOneFocalLengthOrAWrongOne) {
  const Scene scene = MakeScene({});
  const Camera wrong = {.width = 1600, .height = 1200, .focal_x = 400};
  for (const Camera& second : {kUnknownLens, wrong}) {
    const TwoViewGeometry found = verifier_.Verify(scene.Pair(kKnownLens, second));
    EXPECT_EQ(found.kind, kUncalibrated);
    ExpectInliers(found, scene);
  }
}

TEST_P(Verification, CallsAPlaneOrAPureRotationPlanarOrPanoramic) {
  for (const Layout layout : {Layout::kPlanar, Layout::kRotation}) {
    for (const double noise_px : {0.0, 0.5}) {
      const Scene scene = MakeScene({.layout = layout, .noise_px = noise_px});
      for (const Camera& camera : {kUnknownLens, kKnownLens}) {
        const TwoViewGeometry found = verifier_.Verify(scene.Pair(camera));
        EXPECT_EQ(found.kind, kPlanarOrPanoramic);
        EXPECT_LT(RmsError(scene, kHomography, found.homography.value_or(kNone)),
                  0.01 + 2.5 * noise_px);
        ExpectInliers(found, scene);
      }
    }
  }
}

TEST_P(Verification, TrustsMatchesBesideADominantPlaneOnlyWithAnEssentialMatrix) {
  Scene scene = MakeScene({.layout = Layout::kPlanar, .inliers = 350, .outliers = 0});
  const Scene deep = MakeScene({.inliers = 50, .outliers = 0});  // From the same poses.
  for (size_t i = 0; i < deep.from.size(); ++i) scene.Add(deep.from[i], deep.to[i], true);
  const TwoViewGeometry unknown = verifier_.Verify(scene.Pair());
  EXPECT_EQ(unknown.kind, kPlanarOrPanoramic);
  EXPECT_EQ(std::count(unknown.inliers.begin(), unknown.inliers.begin() + 350, 1), 350);
  EXPECT_LT(unknown.inlier_count(), 360);
  const TwoViewGeometry known = verifier_.Verify(scene.Pair(kKnownLens));
  EXPECT_EQ(known.kind, kPlanarOrPanoramic);
  ExpectInliers(known, scene);
}

TEST_P(Verification, SeeksTheHomographyLongEnoughForItToWinAmongManyOutliers) {
  for (uint32_t seed = 1; seed <= 4; ++seed) {
    const Scene scene =
        MakeScene({.layout = Layout::kPlanar, .inliers = 100, .outliers = 400, .seed = seed});
    EXPECT_EQ(verifier_.Verify(scene.Pair()).kind, kPlanarOrPanoramic) << seed;
  }
}

TEST_P(Verification, KeepsEveryMatchOfAnImageWithItself) {
  Scene scene = MakeScene({.outliers = 0});
  scene.to = scene.from;
  for (const GeometryModel model : {kAuto, kFundamental, kHomography, kEssential}) {
    EXPECT_EQ(verifier_.Verify(scene.Pair(kKnownLens), {.model = model}).inliers, scene.inliers)
        << static_cast<int>(model);
  }
}

TEST_P(Verification, FindsEachModelAmongFourTimesAsManyOutliers) {
  for (const GeometryModel model : {kFundamental, kHomography, kEssential}) {
    const Scene scene = MakeScene({.layout = model == kHomography ? Layout::kPlanar : Layout::kDeep,
                                   .inliers = 80,
                                   .outliers = 320});
    ExpectInliers(verifier_.Verify(scene.Pair(kKnownLens), {.model = model}), scene);
  }
}

TEST_P(Verification, JudgesAllMatchesWhenThereAreMoreThanTheSearchSees) {
  const Scene scene = MakeScene({.inliers = 9001, .outliers = 2000});
  ExpectInliers(verifier_.Verify(scene.Pair(), {.model = kFundamental}), scene);
}

TEST_P(Verification, KeepsItsPrecisionInALargeImageWithALongLens) {
  const Camera camera = {.width = 20000, .height = 15000, .focal_x = 60000};
  const Scene scene = MakeScene({.noise_px = 0.1, .from = camera, .to = camera});
  const TwoViewGeometry found = verifier_.Verify(scene.Pair(camera), {.max_error = 0.5});
  EXPECT_EQ(found.kind, kCalibrated);
  EXPECT_EQ(found.inliers, scene.inliers);
}

TEST_P(Verification, NeedsTheLeastNumberOfInliers) {
  for (const size_t inliers : {0, 1, 7, 14}) {
    const Scene scene = MakeScene({.inliers = inliers, .outliers = inliers / 4});
    ExpectDegenerate(verifier_.Verify(scene.Pair(kKnownLens), {.max_error = 2, .max_trials = 500}),
                     scene);
  }
  const Scene scene = MakeScene({.inliers = 15, .outliers = 0});
  EXPECT_EQ(verifier_.Verify(scene.Pair()).inliers, scene.inliers);
  ExpectDegenerate(verifier_.Verify(scene.Pair(), {.min_inliers = 16}), scene);
  const Scene fewer = MakeScene({.inliers = 9, .outliers = 0});
  EXPECT_EQ(verifier_.Verify(fewer.Pair(), {.min_inliers = 8}).inliers, fewer.inliers);
}

TEST_P(Verification, FindsNothingInRandomMatchesHoweverMany) {
  for (const size_t outliers : {55, 1500}) {
    const Scene scene = MakeScene({.inliers = 0, .outliers = outliers});
    ExpectDegenerate(verifier_.Verify(scene.Pair(), {.max_trials = 1000}), scene);
  }
}

TEST_P(Verification, CallsCollinearPointsDegenerate) {
  for (const double noise_px : {0.0, 0.5}) {
    const Scene scene =
        MakeScene({.layout = Layout::kLine, .inliers = 60, .outliers = 3, .noise_px = noise_px});
    ExpectDegenerate(verifier_.Verify(scene.Pair(kKnownLens), {.max_trials = 500}), scene);
  }
}

TEST_P(Verification, CountsDuplicatedPointsOnceAndFlagsThemAll) {
  for (const size_t distinct : {1, 4, 10, 40}) {
    Scene scene = MakeScene({.inliers = distinct, .outliers = 0});
    for (size_t i = 0; i < 40; ++i) scene.Add(scene.from[i], scene.to[i], true);
    const TwoViewGeometry found = verifier_.Verify(scene.Pair(kKnownLens), {.max_trials = 500});
    if (distinct < 15) {
      ExpectDegenerate(found, scene);
    } else {
      EXPECT_EQ(found.inliers, scene.inliers);
    }
  }
}

TEST_P(Verification, CallsAShiftAtTheBorderAWatermark) {
  const Scene random = MakeScene({.inliers = 0, .outliers = 60});
  const auto stamped = [&](float top) {
    Scene scene;
    for (const auto [x, y] : random.from)
      scene.Add({x / 4, top + y / 12}, {x / 4 + 2, top + y / 12}, true);
    return scene;
  };
  EXPECT_EQ(verifier_.Verify(stamped(1080).Pair()).kind, kWatermark);
  EXPECT_EQ(verifier_.Verify(stamped(1080).Pair()).inlier_count(), 60);
  EXPECT_EQ(verifier_.Verify(stamped(500).Pair()).kind, kPlanarOrPanoramic);
  EXPECT_EQ(verifier_.Verify(stamped(1080).Pair(Camera())).kind, kPlanarOrPanoramic);
}

TEST_P(Verification, GivesTheSameBitsAloneInAnyBatchAndInShortLaunches) {
  constexpr uint32_t kScenes = 9;
  std::vector<Scene> scenes;
  scenes.reserve(kScenes);
  for (uint32_t i = 0; i < kScenes; ++i) {
    scenes.push_back(MakeScene({.layout = static_cast<Layout>(i % 3),
                                .inliers = size_t{13} * i,
                                .outliers = 40,
                                .seed = i}));
  }
  const VerifyOptions options = {.max_trials = 700};
  std::vector<MatchedPair> pairs;
  std::vector<TwoViewGeometry> alone;
  for (const Scene& scene : scenes) {
    pairs.push_back(scene.Pair(pairs.size() % 2 == 0 ? kKnownLens : kUnknownLens));
    alone.push_back(verifier_.Verify(pairs.back(), options));
  }
  Verifier in_parts(DeviceWithShortSteps(GetParam()));
  for (Verifier* verifier : {&verifier_, &in_parts}) {
    const std::vector<PairGeometry> together = verifier->VerifyEach(pairs, options);
    for (size_t i = 0; i < pairs.size(); ++i)
      EXPECT_EQ(std::get<TwoViewGeometry>(together[i]), alone[i]) << i;
    std::ranges::reverse(pairs);
    std::ranges::reverse(alone);
  }
}

TEST_P(Verification, StopsAtACheckpointAndThenWorksAgain) {
  const Scene scene = MakeScene({});
  Verifier verifier(DeviceWithShortSteps(GetParam()));
  EXPECT_THROW(verifier.Verify(scene.Pair(), {}, [] { throw std::runtime_error("stop"); }),
               std::runtime_error);
  ExpectInliers(verifier.Verify(scene.Pair()), scene);
}

TEST_P(Verification, StaysWithinItsEstimateAndReleasesIt) {
  const Scene scene = MakeScene({.inliers = 3000});
  verifier_.Verify(scene.Pair(kKnownLens));
  EXPECT_GT(verifier_.device_bytes(), 0);
  EXPECT_LE(verifier_.device_bytes(), Verifier::DeviceBytes(scene.matches.size()));
  verifier_.ReleaseMemory();
  EXPECT_EQ(verifier_.device_bytes(), 0);
}

TEST_P(Verification, NamesWhatIsWrongAndGoesOnWithOtherPairs) {
  const Scene good = MakeScene({});
  Scene infinite = good;
  infinite.to[7].y = std::numeric_limits<float>::infinity();
  Scene cut = good;
  cut.from.resize(20);
  EXPECT_THAT(Refusal(infinite.Pair()), HasSubstr("keypoint 7 is at"));
  EXPECT_THAT(Refusal(cut.Pair()), HasSubstr("names keypoint 20, but its image has 20"));
  EXPECT_THAT(Refusal(good.Pair({.width = 9, .height = 9, .focal_x = -1})),
              HasSubstr("focal_x is -1"));
  EXPECT_THAT(Refusal(good.Pair({.focal_x = 900})), HasSubstr("its size or its principal point"));
  EXPECT_THAT(Refusal(good.Pair(), {.model = kEssential}),
              HasSubstr("both cameras' focal lengths"));
  EXPECT_THAT(Refusal(good.Pair(), {.max_error = std::nan("")}), HasSubstr("max_error is nan"));
  EXPECT_THAT(Refusal(good.Pair(), {.confidence = 1}), HasSubstr("confidence is 1"));
  EXPECT_THAT(Refusal(good.Pair(), {.min_inliers = 7}), HasSubstr("from 8 to"));
  EXPECT_THAT(Refusal(good.Pair(), {.max_trials = 0}), HasSubstr("max_trials is 0"));

  const std::vector<PairGeometry> results =
      verifier_.VerifyEach(std::vector{infinite.Pair(), good.Pair(), cut.Pair()});
  EXPECT_EQ(std::get<Error>(results[0]).reason(), Reason::kInvalidKeypoints);
  ExpectInliers(std::get<TwoViewGeometry>(results[1]), good);
  EXPECT_EQ(std::get<Error>(results[2]).reason(), Reason::kInvalidKeypoints);
}

// Small enough for Oclgrind, with a last block and a last team that are not full.
TEST_P(Verification, TourReachesEveryKernel) {
  const Scene scene = MakeScene({.inliers = 19, .outliers = 2});
  const TwoViewGeometry found = verifier_.Verify(scene.Pair(kKnownLens), {.max_trials = 9});
  EXPECT_EQ(found.inliers, scene.inliers);
}

}  // namespace
}  // namespace fovea::testing
