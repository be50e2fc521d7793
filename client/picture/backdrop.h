#pragma once

#include "fovea/image/colour.h"

namespace fovea::picture {

// Puts a photograph into the top `size` of the picture's columns from `left`, resized, and muted so
// that marks stand out on it.
void PaintBackdrop(const image::ColourImage& photo, int left, Size size,
                   image::ColourImage& picture);

}  // namespace fovea::picture
