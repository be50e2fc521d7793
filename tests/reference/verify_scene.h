// Pairs of views with known answers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "fovea/core/geometry.h"
#include "fovea/verify/verifier.h"

namespace fovea::testing {

inline constexpr Camera kUnknownLens = {.width = 1600, .height = 1200};
inline constexpr Camera kKnownLens = {.width = 1600, .height = 1200, .focal_x = 1400};

enum class Layout : uint8_t { kDeep, kPlanar, kRotation, kLine };

struct SceneOptions {
  Layout layout = Layout::kDeep;
  size_t inliers = 200;
  size_t outliers = 100;
  double noise_px = 0.5;
  uint32_t seed = 1;
  Camera from = kKnownLens;
  Camera to = kKnownLens;
};

// Keypoint i of one view is matched with keypoint i of the other.
struct Scene {
  std::vector<ImagePoint> from;
  std::vector<ImagePoint> to;
  std::vector<Match> matches;
  std::vector<uint8_t> inliers;
  Matrix3 essential = {};  // The true one, of unit norm.

  void Add(ImagePoint first, ImagePoint second, bool inlier);
  MatchedPair Pair(const Camera& first = kUnknownLens) const { return Pair(first, first); }
  MatchedPair Pair(const Camera& first, const Camera& second) const {
    return {{from, first}, {to, second}, matches};
  }
};

// Random points before two cameras in a random pose, shuffled among random matches.
Scene MakeScene(const SceneOptions& options);

}  // namespace fovea::testing
