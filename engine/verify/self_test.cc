#include "fovea/verify/self_test.h"

#include <cstdint>
#include <random>
#include <vector>

namespace fovea {
namespace {

constexpr int kMatches = 60;
constexpr Camera kCamera = {.width = 640, .height = 480, .focal_x = 500};

// The camera moves sideways before points at so many depths, where one depth is a wall. Every
// fourth match is moved far off its row, and so off its epipolar line.
bool IsRight(Verifier& verifier, uint32_t depths, GeometryKind kind) {
  std::minstd_rand random;  // NOLINT(cert-msc32-c,cert-msc51-cpp): the scene is always the same.
  const auto below = [&](uint32_t end) { return static_cast<float>(random() % end); };
  std::vector<ImagePoint> query;
  std::vector<ImagePoint> train;
  std::vector<Match> matches;
  std::vector<uint8_t> inliers;
  for (int i = 0; i < kMatches; ++i) {
    const bool inlier = i % 4 != 0;
    const ImagePoint at = query.emplace_back(ImagePoint{120 + below(320), 100 + below(280)});
    const float miss = inlier ? 0 : (40 + below(60)) * (i % 8 == 0 ? 1.0F : -1.0F);
    train.push_back({at.x + 10 + below(inlier ? depths : 100), at.y + miss});
    matches.push_back({i, i});
    inliers.push_back(inlier ? 1 : 0);
  }
  const TwoViewGeometry found = verifier.Verify({{query, kCamera}, {train, kCamera}, matches});
  bool right = found.kind == kind && found.fundamental && found.essential;
  for (int i = 0; i < kMatches; ++i) right = right && found.inliers[i] >= inliers[i];
  // A wall leaves the epipole free, to take in a few outliers.
  return right && (depths == 1 || found.inliers == inliers);
}

}  // namespace

opencl::Fault CheckVerification(Verifier& verifier) {
  if (!IsRight(verifier, 80, GeometryKind::kCalibrated)) return "it mistook a scene with depth";
  if (!IsRight(verifier, 1, GeometryKind::kPlanarOrPanoramic)) return "it mistook a flat scene";
  return std::nullopt;
}

}  // namespace fovea
