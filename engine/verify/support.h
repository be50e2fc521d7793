// Which matches support a model, and whether that support means anything.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "fovea/core/geometry.h"
#include "fovea/verify/matched_points.h"

namespace fovea {

struct Support {
  std::vector<uint8_t> inliers;  // For each match, 1 or 0.
  size_t count = 0;
};

// The inliers of a matrix for pixels, in double precision, so that a caller who checks them against
// the matrix agrees. There are none if they are fewer than the options ask for, or if they would
// fit some such model whatever the images showed: because they are the same few points again and
// again, lie along one line, or are no more than chance gives among so many matches.
Support FindSupport(const MatchedPoints& pair, GeometryModel model, const Matrix3& matrix,
                    const VerifyOptions& options);

// The pair's matches that are inliers.
std::vector<Correspondence> InliersOf(const MatchedPoints& pair, const Support& support);

}  // namespace fovea
