// SIFT (Lowe, "Distinctive image features from scale-invariant keypoints", IJCV 2004), computed as
// OpenCV does.
#pragma once

#include "fovea/common/algorithm.h"

namespace fovea::sift {

Algorithm MakeAlgorithm();

}  // namespace fovea::sift
