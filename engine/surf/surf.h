// SURF (Bay, Ess, Tuytelaars and Van Gool, "Speeded-up robust features", CVIU 2008), computed as
// OpenCV does on the CPU.
#pragma once

#include "fovea/common/algorithm.h"

namespace fovea::surf {

Algorithm MakeAlgorithm();

}  // namespace fovea::surf
