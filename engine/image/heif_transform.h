// How a HEIF file wants its primary image cropped, turned and mirrored. libheif 1.15 can apply all
// of that or none, and does not say what it is.
#pragma once

#include "fovea/core/image.h"
#include "fovea/image/bytes.h"

namespace fovea::image {

struct HeifTransform {
  // The crop, in coded pixels. It lies within the coded image.
  int left = 0;
  int top = 0;
  Size size;
  int exif_orientation = 1;  // What is done after the crop.
};

// Follows the `clap`, `irot` and `imir` properties of an item (ISO/IEC 23008-12, section 6.5).
HeifTransform ReadHeifTransform(Bytes file, uint32_t item_id, Size coded);

}  // namespace fovea::image
