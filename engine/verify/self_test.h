#pragma once

#include "fovea/opencl/self_test.h"
#include "fovea/verify/verifier.h"

namespace fovea {

// Verifies a scene with depth and a flat one, whose inliers are known.
opencl::Fault CheckVerification(Verifier& verifier);

}  // namespace fovea
