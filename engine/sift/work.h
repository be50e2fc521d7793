// How much work SIFT's options and keypoints are; see Algorithm.
#pragma once

#include "fovea/common/algorithm.h"

namespace fovea::sift {

double Weight(const AlgorithmOptions& algorithm);
double RowSamples(const AlgorithmOptions& algorithm, Size image, const KeypointScale* supplied);

// Of finding the orientations of a detected keypoint.
double OrientSamples(const SiftOptions& options);

}  // namespace fovea::sift
