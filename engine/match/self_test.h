#pragma once

#include "fovea/match/matcher.h"
#include "fovea/opencl/self_test.h"

namespace fovea {

// Matches small sets of each type, whose matches must be those of a plain search on the host.
opencl::Fault CheckMatching(Matcher& matcher);

}  // namespace fovea
