#pragma once

#include <optional>

#include "fovea/core/input.h"
#include "fovea/core/options.h"

namespace fovea {

// Whether octaves that a detector gave stand for the same levels under `options`. If not, they are
// to be left out, so that each keypoint's level follows from its size. `detected_with` is unset if
// the detector was not fovea's.
bool OctavesApply(const SuppliedKeypoints& supplied,
                  const std::optional<ExtractOptions>& detected_with, const ExtractOptions& options,
                  Size image);

}  // namespace fovea
