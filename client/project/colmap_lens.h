#pragma once

#include <cstdint>
#include <span>

#include "fovea/project/lens.h"

namespace fovea::project {

// From a row of COLMAP's `cameras`. Throws std::runtime_error if the parameters do not fit the
// model.
Lens ColmapLens(int64_t model_id, std::span<const double> parameters, bool focal_is_known);

}  // namespace fovea::project
