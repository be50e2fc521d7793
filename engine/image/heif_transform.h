// How a HEIF file wants an image cropped, turned and mirrored.
#pragma once

#include <span>
#include <string_view>

#include "fovea/core/image.h"
#include "fovea/image/boxes.h"

namespace fovea::image {

struct HeifTransform {
  // The crop, in coded pixels. It lies within the coded image.
  int left = 0;
  int top = 0;
  Size size;
  int exif_orientation = 1;  // What is done after the crop.
};

// Follows `clap`, `irot` and `imir` (ISO/IEC 23008-12, section 6.5). `name` is for errors.
HeifTransform ReadHeifTransform(std::span<const Box> properties, Size coded, std::string_view name);

}  // namespace fovea::image
