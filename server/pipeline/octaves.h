// Whether the octaves of supplied keypoints mean what the request's own scale space would give.
#pragma once

#include "fovea/core/image.h"
#include "fovea/core/options.h"
#include "fovea/pipeline/request.h"

namespace fovea::server {

// If not, they are to be left out, so that SIFT takes each keypoint's level from its size.
bool OctavesApply(const KeypointColumns& supplied, const ExtractOptions& options, Size image);

}  // namespace fovea::server
