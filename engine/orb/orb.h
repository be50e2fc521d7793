#pragma once

#include "fovea/common/algorithm.h"

namespace fovea::orb {

// ORB (Rublee, Rabaud, Konolige and Bradski, ICCV 2011), as OpenCV computes it on the CPU. A
// keypoint's `octave` is its level.
Algorithm MakeAlgorithm();

}  // namespace fovea::orb
