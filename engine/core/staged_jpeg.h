#pragma once

#include <cstddef>
#include <span>
#include <string_view>

namespace fovea {

// A JPEG that image::Stage has made ready for a device to decode. It owns nothing. Its bytes are of
// use only to the process that staged them, and must not be changed.
struct StagedJpeg {
  std::span<const std::byte> bytes;
};

// Why an image is left to image::Decode. It says nothing of whether that will succeed.
enum class JpegDecline {
  // The host can tell these.
  kCoding,           // It is no JPEG of one Huffman-coded scan.
  kColour,           // It has no luma at its full size, as in RGB and CMYK.
  kTables,           // It has more Huffman tables, or more long codes, than the kernels hold.
  kLongScan,         // It has so many bits a block, as noise does, or so many in all.
  kStretchContrast,  // The options ask for that.
  // Either can tell this.
  kDamaged,
  // The device tells these.
  kUnsynchronised,  // Its pieces cannot be decoded side by side, as in an exactly periodic texture.
  kOutOfRange,      // It has coefficients that no encoder makes.
  kFaint,           // It may need a warning about its contrast.
  kSelfTest,        // The device has decoded a known file wrongly.
};

// Such as "out_of_range".
std::string_view NameOf(JpegDecline decline);

}  // namespace fovea
