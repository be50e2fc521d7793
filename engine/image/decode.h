// Turns an image file or raw pixels into grey pixels. Any thread may call anything here. Failures
// throw an Error with kInvalidImage, kUnsupportedFormat, kLimitExceeded or kOutOfMemory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "fovea/core/host_memory.h"
#include "fovea/core/image.h"
#include "fovea/core/input.h"
#include "fovea/core/options.h"
#include "fovea/core/staged_jpeg.h"

namespace fovea::image {

// The values are those of fovea.v1.PixelFormat.
enum class PixelFormat { kGray8 = 1, kRgb8, kBgr8, kRgba8, kBgra8, kGray16, kGrayFloat32 };

struct RawLayout {
  uint32_t width = 0;
  uint32_t height = 0;
  uint64_t stride_bytes = 0;  // 0 when rows have no padding.
  PixelFormat format = PixelFormat::kGray8;
};

// An image file's bytes, or with `raw` the pixels themselves. It owns nothing.
struct Source {
  std::span<const std::byte> data;
  std::optional<RawLayout> raw;
};

struct Limits {
  uint64_t max_encoded_bytes = uint64_t{256} << 20;
  uint64_t max_pixels = 250'000'000;
  uint32_t max_progressive_scans = 100;
  // If set, decoding calls it for each row. It may throw, to stop the work.
  const std::function<void()>* checkpoint = nullptr;
};

// The most memory that it takes to decode a JPEG on a device.
struct StagingNeed {
  size_t host_bytes = 0;    // For Stage, its result included.
  size_t device_bytes = 0;  // Beside the pixels.
};

// What an image's header says.
struct Header {
  std::string_view format;              // One of FormatNames(), or "raw".
  Size size;                            // After the orientation.
  GreyDepth depth = GreyDepth::kUint8;  // At most: a deep file of 8-bit levels decodes to 8 bits.
  int exif_orientation = 1;             // The one that decoding will apply.
  size_t decode_bytes = 0;              // The most memory that decoding takes, its result included.
  int reduction_factor = 1;             // The one that decoding will apply. `size` is the full one.
  // Stage will give this reason too, but may decline an image that has none here.
  std::variant<StagingNeed, JpegDecline> staging = JpegDecline::kCoding;
  bool may_have_gaps = false;  // Decoding may give a mask.
};

struct Decoded {
  GreyImage image;
  int exif_orientation = 1;  // The one that was applied.
  std::vector<std::string> warnings;
  std::optional<Reduction> reduction;  // For ExtractInput, if `image` is not at its full size.
  // For ExtractInput, if some pixels have no data. Those are filled in smoothly, and this hides
  // them.
  std::optional<GreyImage> mask;
};

// A JPEG from which a device makes the very pixels that Decode would, or which it declines.
struct Staged {
  HostBlock memory;  // Of `jpeg`.
  StagedJpeg jpeg;
  Size size;  // Of those pixels.
  int exif_orientation = 1;
  std::optional<Reduction> reduction;

  ExtractInput input() const {
    return {.image = {.size = size}, .reduction = reduction, .jpeg = jpeg};
  }
};

// The file formats that can be decoded, such as "jpeg".
std::span<const std::string_view> FormatNames();

// Reads only the header and checks it against the limits, in microseconds and without allocating
// anything that grows with the image.
Header Probe(const Source& source, const DecodeOptions& options, const Limits& limits,
             uint32_t max_size = 0);

// Decodes into memory from `allocate`. Given the `max_size` that it will be shrunk to, it may give
// a JPEG at a half, a quarter or an eighth of its size, but never with a longer side below that.
Decoded Decode(const Source& source, const DecodeOptions& options, const Limits& limits,
               const HostAllocator& allocate, uint32_t max_size = 0);

// Does the host's part of decoding a JPEG on a device, which is little more than a copy, into
// memory from `allocate`. It throws only what Decode would. An image that would earn a warning or
// any other error is declined, here or by the device.
std::variant<Staged, JpegDecline> Stage(const Source& source, const DecodeOptions& options,
                                        const Limits& limits, const HostAllocator& allocate,
                                        uint32_t max_size = 0);

// Decodes a mask: 8-bit, and zero where the source is black or transparent, as docs/images.md
// explains. Its errors are kInvalidMask.
GreyImage DecodeMask(const Source& source, const DecodeOptions& options, const Limits& limits,
                     const HostAllocator& allocate);

}  // namespace fovea::image
