// What is done about the range of an image's grey levels.
#pragma once

#include <string>
#include <vector>

#include "fovea/core/image.h"

namespace fovea::image {

// At its default threshold SIFT needs a blob to stand out by about 20 levels. 12-bit data in a
// 16-bit file spans 16.
constexpr int kLeastUsefulRange = 20;

// An 8-bit image earns no warning if its pixels that are this far apart span that range.
constexpr size_t ContrastSampleStep(size_t pixels) { return (pixels / 251) | 1; }

// Stretches the contrast if asked to, and leaves every pixel between black and white, or NaN for a
// gap. Returns warnings for the caller, also of gaps that the file did not announce. For an 8-bit
// image of ordinary contrast that is not to be stretched, it looks at only a few hundred pixels.
std::vector<std::string> AdjustLevels(GreyImage& image, bool stretch_contrast, bool expects_gaps);

}  // namespace fovea::image
