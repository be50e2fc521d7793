// Verification through Client, with a real server.

#include <algorithm>
#include <cmath>
#include <random>

#include "fovea/client/client.h"
#include "fovea/client/local_server.h"
#include "fovea/client_testing/support.h"
#include "fovea/testing/images.h"

namespace fovea::client {
namespace {

using ::testing::DoubleNear;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Pointwise;

constexpr size_t kPoints = 300;
constexpr DescriptorFormat kFormat = {DescriptorType::kUint8, 32};
constexpr Camera kCalibrated = {.width = 1600, .height = 1200, .focal_x = 1400};

bool IsInlier(size_t point) { return point % 3 != 0; }

// The same points from a camera that has moved this far along x. Each that is no inlier is seen far
// from its epipolar line.
MatchSet ViewFrom(float offset, const Camera& camera) {
  struct Arrays {
    std::vector<std::byte> descriptors = std::vector<std::byte>(kPoints * kFormat.bytes());
    std::vector<ImagePoint> keypoints;
  };
  const auto arrays = std::make_shared<Arrays>();
  std::mt19937 random(1);
  std::ranges::generate(arrays->descriptors, [&] { return static_cast<std::byte>(random()); });
  const auto between = [&](float least, float most) {
    return std::uniform_real_distribution(least, most)(random);
  };
  for (size_t point = 0; point < kPoints; ++point) {
    const float disparity = between(50, 200);
    const float error = between(50, 150) * (point % 2 == 0 ? 1.F : -1.F);
    arrays->keypoints.push_back({between(400, 1600) - offset * disparity,
                                 between(300, 900) + (IsInlier(point) ? 0 : offset * error)});
  }
  return {{arrays->descriptors, kFormat}, {arrays->keypoints, camera}, arrays};
}

Matrix3 Divided(Matrix3 matrix, size_t by_element) {
  const double divisor = matrix[by_element];
  for (double& element : matrix) element /= divisor;
  return matrix;
}

void ExpectSidewaysMotion(const MatchResult& result, GeometryKind kind) {
  ASSERT_EQ(result.matches.size(), kPoints);
  const TwoViewGeometry& geometry = result.geometry.value();
  EXPECT_EQ(geometry.kind, kind);
  for (size_t i = 0; i < kPoints; ++i) EXPECT_EQ(geometry.inliers.at(i), IsInlier(i)) << i;
  EXPECT_EQ(geometry.essential.has_value(), kind == GeometryKind::kCalibrated);
  EXPECT_THAT(Divided(geometry.essential.value_or(geometry.fundamental.value()), 7),
              Pointwise(DoubleNear(0.01), Matrix3{0, 0, 0, 0, 0, -1, 0, 1, 0}));
}

class ClientVerifyTest : public ::testing::Test {
 protected:
  LocalServer server_{{.devices = "cpu", .program = FOVEA_SERVER}};
  Client client_{server_.address()};
  PairOptions options_ = {.verify = v1::VerifyOptions()};
};

TEST_F(ClientVerifyTest, APairOfImagesGivesItsHomographyFromQueryToTrain) {
  const testing::TestImage scene = testing::Texture({200, 180});
  const auto from_row = [&](size_t row) {
    const Request request = {.image = GreyPixels(&scene.pixels[row * 200], {200, 148})};
    return MatchSetOf(client_.Extract(request).features);
  };
  const MatchSet upper = from_row(0);
  const MatchSet lower = from_row(32);
  const MatchResult result = client_.MatchPair(upper, lower, options_);
  const TwoViewGeometry& geometry = result.geometry.value();
  EXPECT_EQ(geometry.kind, GeometryKind::kPlanarOrPanoramic);
  EXPECT_GT(geometry.inlier_count(), result.matches.size() * 9 / 10);
  EXPECT_THAT(Divided(geometry.homography.value(), 8),
              Pointwise(DoubleNear(0.3), Matrix3{1, 0, 0, 0, 1, -32, 0, 0, 1}));

  const MatchResult plain = client_.MatchPair(upper, lower);
  EXPECT_EQ(plain.matches, result.matches);
  EXPECT_FALSE(plain.geometry);

  options_.verify->set_min_inliers(result.matches.size() + 1);
  const TwoViewGeometry too_few = client_.MatchPair(upper, lower, options_).geometry.value();
  EXPECT_EQ(too_few.kind, GeometryKind::kDegenerate);
  EXPECT_THAT(too_few.inliers, Each(0));
}

TEST_F(ClientVerifyTest, EachPairOfACollectionIsVerifiedAsItIsAloneAndBadKeypointsFailAlone) {
  std::vector<MatchSet> sets = {ViewFrom(0, kCalibrated), ViewFrom(1, kCalibrated), ViewFrom(2, {}),
                                ViewFrom(1, {}), ViewFrom(1, {})};
  const std::vector<ImagePoint> nowhere(kPoints, {NAN, 0});
  sets[3].view.keypoints = nowhere;
  sets[4].view.keypoints = sets[4].view.keypoints.first(kPoints - 1);
  std::vector<MatchOutcome> outcomes(4);
  client_.MatchCollection(
      [&](size_t i) { return sets[i]; }, PairsOf({{0, 1}, {0, 2}, {0, 3}, {0, 4}}),
      [&](const MatchOutcome& each) { outcomes.at(each.index) = each; }, options_);

  std::vector<std::optional<Reason>> reasons;
  reasons.reserve(outcomes.size());
  for (const MatchOutcome& each : outcomes) {
    reasons.push_back(each.error ? std::optional(each.error->reason()) : std::nullopt);
  }
  ASSERT_THAT(reasons, ElementsAre(std::nullopt, std::nullopt, Reason::kInvalidKeypoints,
                                   Reason::kInvalidKeypoints));
  ExpectSidewaysMotion(outcomes[0].result, GeometryKind::kCalibrated);
  ExpectSidewaysMotion(outcomes[1].result, GeometryKind::kUncalibrated);
  EXPECT_EQ(client_.MatchPair(sets[0], sets[1], options_).geometry, outcomes[0].result.geometry);
}

}  // namespace
}  // namespace fovea::client
