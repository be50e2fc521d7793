#include <cstdint>
#include <random>
#include <vector>

#include "fovea/core/error.h"
#include "fovea/verify/verifier.h"

namespace fovea {
namespace {

constexpr int kMatches = 60;
constexpr Camera kCamera = {.width = 640, .height = 480, .focal_x = 500};

// The camera moves sideways before points at so many depths, where one depth is a wall. Every
// fourth match is moved far off its row, and so off its epipolar line.
void Check(Verifier& verifier, uint32_t depths, GeometryKind kind) {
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
  if (!right || (depths > 1 && found.inliers != inliers)) {
    throw Error(
        Reason::kDeviceFault,
        "the device gives wrong results: it mistook the geometry of the self-test's matches");
  }
}

}  // namespace

void Verifier::SelfTest() {
  Check(*this, 80, GeometryKind::kCalibrated);
  Check(*this, 1, GeometryKind::kPlanarOrPanoramic);
}

}  // namespace fovea
