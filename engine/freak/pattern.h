// FREAK's sampling pattern, as tables for the kernels.
#pragma once

#include <vector>

#include "fovea/core/options.h"
#include "fovea/kernels/freak/types.h"

namespace fovea::freak {

// Every point at every scale and turn.
std::vector<kernels::FreakOffset> MakeOffsets(const FreakOptions& options);

kernels::FreakPattern MakePattern(const FreakOptions& options);

}  // namespace fovea::freak
