// What the start of a JPEG XL file says of its pixels (ISO/IEC 18181-1, "SizeHeader" and
// "ImageMetadata").
#pragma once

#include <cstdint>

#include "fovea/image/bytes.h"

namespace fovea::image {

struct JpegXlHeader {
  uint64_t width = 0;
  uint64_t height = 0;
  int orientation = 1;
  uint32_t bits = 8;
  bool is_float = false;
  bool is_grey = false;
  bool has_alpha = false;
  bool has_black = false;
  uint32_t extra_channels = 0;
};

// Of a bare codestream or a container. Throws Error(kInvalidImage).
JpegXlHeader ReadJpegXlHeader(Bytes file);

}  // namespace fovea::image
