// EXIF orientation: 1 is upright, 2 to 4 mirror or turn by 180 degrees, and 5 to 8 swap the sides.
#pragma once

#include "fovea/core/image.h"
#include "fovea/image/bytes.h"

namespace fovea::image {

// What JPEG files put before an EXIF block, and some writers copy into other formats.
inline constexpr std::string_view kExifPrefix{"Exif\0\0", 6};

// The orientation in an EXIF block. Like a viewer, it takes a missing, damaged or invalid one
// for 1.
int ReadExifOrientation(Bytes exif);

Size Oriented(Size stored, int orientation);

// The image as a viewer shows it, in memory from `allocate`.
GreyImage Orient(const GreyView& stored, int orientation, const HostAllocator& allocate);

}  // namespace fovea::image
