// Affine shape and domain-size pooling in plain scalar code, in OpenCV's coordinates.
#pragma once

#include <array>
#include <vector>

#include "sift_reference.h"

namespace fovea::reference::sift {

using Matrix = std::array<double, 4>;  // 2x2, row by row.

// Symmetric, of determinant 1.
Matrix AdaptShape(const Pyramid& pyramid, int octave, const Keypoint& keypoint,
                  const SiftOptions& options);
// In the image, from the highest peak down.
std::vector<double> AdaptedOrientations(const Pyramid& pyramid, int octave,
                                        const Keypoint& keypoint, const SiftOptions& options);
// The shape, turned until its first column points along the angle.
Matrix FrameOf(const Matrix& shape, double angle_deg);
// The frame has determinant 1.
std::vector<float> DescribePooled(const Pyramid& pyramid, const Keypoint& keypoint,
                                  const Matrix& frame, const SiftOptions& options);

}  // namespace fovea::reference::sift
