// Two-view geometry by the textbook (Hartley and Zisserman 2004), in double precision. It shares no
// method with the kernels: every fit here is linear, by the smallest eigenvector.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "fovea/core/geometry.h"
#include "fovea/verify/verifier.h"

namespace fovea::testing {

using Vector3 = std::array<double, 3>;

Matrix3 Product(const Matrix3& a, const Matrix3& b);
Vector3 Apply(const Matrix3& matrix, const Vector3& vector);
Matrix3 Unit(Matrix3 matrix);
Vector3 SingularValues(const Matrix3& matrix);  // Ascending.

Matrix3 Intrinsics(const Camera& camera);
Vector3 RayOf(const Camera& camera, double x, double y);
Matrix3 FundamentalOf(const Matrix3& essential, const Camera& from, const Camera& to);

// Each match's error in pixels under a fundamental matrix or a homography.
std::vector<double> Errors(const MatchedPair& pair, GeometryModel model, const Matrix3& matrix);
std::vector<uint8_t> Inliers(const MatchedPair& pair, GeometryModel model, const Matrix3& matrix,
                             double max_error = 4);

// LO-RANSAC for one of those two, for pairs in which half or more are inliers.
Matrix3 ReferenceRansac(const MatchedPair& pair, GeometryModel model);

}  // namespace fovea::testing
