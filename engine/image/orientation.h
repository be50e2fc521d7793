// EXIF orientation: 1 is upright, 2 to 4 mirror or turn by 180 degrees, and 5 to 8 swap the sides.
#pragma once

#include "fovea/core/image.h"
#include "fovea/core/input.h"
#include "fovea/image/bytes.h"
#include "fovea/image/colour.h"

namespace fovea::image {

// What JPEG files put before an EXIF block, and some writers copy into other formats.
inline constexpr std::string_view kExifPrefix{"Exif\0\0", 6};

// The orientation in an EXIF block. Like a viewer, it takes a missing, damaged or invalid one
// for 1.
int ReadExifOrientation(Bytes exif);

// Where in the stored image a viewer's top left corner is, and whether its rows are shown as
// columns.
constexpr bool SwapsSides(int orientation) { return orientation >= 5; }
constexpr bool StartsAtBottom(int orientation) {
  return orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
}
constexpr bool StartsAtRight(int orientation) {
  return orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
}

Size Oriented(Size stored, int orientation);

// How squares that start at the stored image's top left lie on the image as a viewer shows it.
Reduction OrientedReduction(Size stored, int factor, int orientation);

// The image as a viewer shows it, in memory from `allocate`.
GreyImage Orient(const GreyView& stored, int orientation, const HostAllocator& allocate);
ColourImage Orient(const ColourImage& stored, int orientation);

}  // namespace fovea::image
