// Finds the EXIF block of the formats that are made of boxes. Each gives nothing if there is none,
// and may throw an Error for a broken file.
#pragma once

#include <string>
#include <string_view>

#include "fovea/image/boxes.h"

namespace fovea::image {

std::string HeifExif(Bytes file);
std::string JpegXlExif(Bytes file);

// In the box that most writers use, or else in Photoshop's.
inline Bytes Jpeg2000Exif(Bytes file) {
  const Bytes usual = FindBox(file, "uuid", "JpgTiffExif->JP2");
  if (!usual.empty()) return usual;
  return FindBox(file, "uuid", "\x05\x37\xCD\xAB\x9D\x0C\x44\x31\xA7\x2A\xFA\x56\x1F\x2A\x11\x3E");
}

// HEIF and JPEG XL open the block with the offset of its TIFF header.
inline std::string AfterExifOffset(std::string_view block) {
  const Bytes bytes = AsBytes(block);
  return std::string(AsText(From(bytes, 4 + BigEndianAt(bytes, 0, 4))));
}

}  // namespace fovea::image
