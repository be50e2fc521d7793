#pragma once

#include <optional>

#include "fovea/core/geometry.h"
#include "fovea/verify/matched_points.h"
#include "fovea/verify/ransac.h"

namespace fovea {

inline constexpr double kCalibratedShare = 0.95;  // Of F's inliers, that E must reach.
inline constexpr double kPlanarShare = 0.8;       // Of E's or F's, that H must reach.

// What the searches found for one pair.
struct Estimates {
  std::optional<Estimate> fundamental;
  std::optional<Estimate> essential;
  std::optional<Estimate> homography;
};

// Chooses among the models by the numbers of their inliers, with COLMAP's rules and ratios.
TwoViewGeometry Decide(const MatchedPoints& pair, const Estimates& estimates,
                       const VerifyOptions& options);

}  // namespace fovea
