// Gaps are the pixels of a raster that have no data. They are NaN until they are filled.
#pragma once

#include <cstddef>
#include <optional>

#include "fovea/core/host_memory.h"
#include "fovea/core/image.h"

namespace fovea::image {

// Fills the gaps smoothly from their surroundings, so that their edges are no edges to a detector.
// If there were any, it returns a mask that hides them, with a margin around all but specks.
std::optional<GreyImage> FillGaps(GreyImage& image, const HostAllocator& allocate);

// What FillGaps allocates, at most.
size_t GapFillingBytes(Size size);

}  // namespace fovea::image
