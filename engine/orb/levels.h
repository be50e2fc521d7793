// The geometry of ORB's pyramid, rounded as OpenCV rounds it.
#pragma once

#include <cstdint>
#include <vector>

#include "fovea/core/image.h"
#include "fovea/core/options.h"

namespace fovea::orb {

// The image's pixels to one of the level's.
float ScaleOf(const OrbOptions& options, uint32_t level);

// Those of the image and then of the other levels, as far as they have a pixel.
std::vector<Size> PlaneSizes(Size image, const OrbOptions& options);

// Where OpenCV's INTER_LINEAR_EXACT puts each pixel of a resized axis on the old one, in 256ths of
// a pixel. It rounds doubles, which a device may lack.
std::vector<int64_t> SourcePositions(int size, int old_size);

}  // namespace fovea::orb
