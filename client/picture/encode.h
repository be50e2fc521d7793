#pragma once

#include <string>

#include "fovea/image/colour.h"

namespace fovea::picture {

// A file's bytes. Each throws std::runtime_error if its library fails.
std::string EncodePng(const image::ColourImage& picture);
std::string EncodeJpeg(const image::ColourImage& picture);

}  // namespace fovea::picture
