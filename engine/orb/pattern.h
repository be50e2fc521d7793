#pragma once

#include "fovea/core/options.h"
#include "fovea/kernels/orb/types.h"

namespace fovea::orb {

// The points that a descriptor compares, in groups of wta_k, and the disc that gives the angle.
kernels::OrbPattern MakePattern(const OrbOptions& options);

}  // namespace fovea::orb
