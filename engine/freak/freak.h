// FREAK (Alahi, Ortiz and Vandergheynst, "FREAK: fast retina keypoint", CVPR 2012), computed as
// OpenCV does.
#pragma once

#include "fovea/common/algorithm.h"

namespace fovea::freak {

Algorithm MakeAlgorithm();

}  // namespace fovea::freak
