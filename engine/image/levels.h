// What is done about the range of an image's grey levels.
#pragma once

#include <string>
#include <vector>

#include "fovea/core/image.h"

namespace fovea::image {

// Stretches the contrast if asked to, and leaves every pixel finite and between black and white.
// Returns warnings for the caller. For an 8-bit image of ordinary contrast that is not to be
// stretched, it looks at only a few hundred pixels.
std::vector<std::string> AdjustLevels(GreyImage& image, bool stretch_contrast);

}  // namespace fovea::image
