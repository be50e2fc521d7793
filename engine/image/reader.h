// What every format implements. A new format is a file like png.cc and a line in formats.cc.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <variant>

#include "fovea/core/image.h"
#include "fovea/image/bytes.h"
#include "fovea/image/canvas.h"
#include "fovea/image/decode.h"

namespace fovea::image {

struct StoredImage {
  Size size;  // Before the orientation.
  GreyDepth depth = GreyDepth::kUint8;
  int exif_orientation = 1;
  size_t work_bytes = 0;  // What Read allocates, at most.
  std::variant<StagingNeed, JpegDecline> staging = JpegDecline::kCoding;
  bool marks_gaps = false;  // Read may call Canvas::MarkGap, so the depth is kFloat32.
  bool has_floats = false;  // Which may be NaN.
};

// Opening a reader parses the header and no more. The bytes must outlive it.
class Reader {
 public:
  Reader() = default;
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  virtual ~Reader() = default;

  const StoredImage& stored() const { return stored_; }

  // Lets Read give a pixel for each square of at most `most` pixels a side, from the top left, if
  // that is cheaper. Returns the side that it will use.
  virtual int Reduce(int /*most*/) { return 1; }

  // Fills every pixel of the canvas, or throws. Called at most once.
  virtual void Read(Canvas& canvas) = 0;

  // In place of Read, if `staging` is a need.
  virtual std::variant<Staged, JpegDecline> Stage(int /*orientation*/,
                                                  const HostAllocator& /*allocate*/) {
    return JpegDecline::kCoding;
  }

 protected:
  StoredImage stored_;
};

std::unique_ptr<Reader> OpenRaw(Bytes data, const RawLayout& layout, const Limits& limits);
std::unique_ptr<Reader> OpenJpeg(Bytes data, const Limits& limits);
std::unique_ptr<Reader> OpenPng(Bytes data, const Limits& limits);
std::unique_ptr<Reader> OpenTiff(Bytes data, const Limits& limits);
std::unique_ptr<Reader> OpenWebp(Bytes data, const Limits& limits);
std::unique_ptr<Reader> OpenHeic(Bytes data, const Limits& limits);
std::unique_ptr<Reader> OpenAvif(Bytes data, const Limits& limits);
std::unique_ptr<Reader> OpenJpeg2000(Bytes data, const Limits& limits);
std::unique_ptr<Reader> OpenJpegXl(Bytes data, const Limits& limits);
std::unique_ptr<Reader> OpenBmp(Bytes data, const Limits& limits);
std::unique_ptr<Reader> OpenPnm(Bytes data, const Limits& limits);

// Owns an object of a C library.
template <auto Release>
struct Releaser {
  void operator()(auto* object) const { Release(object); }
};
template <typename T, auto Release>
using Owned = std::unique_ptr<T, Releaser<Release>>;

// The size that a header claims. Throws if it is empty or beyond the limit.
Size CheckedSize(uint32_t width, uint32_t height, const Limits& limits);

// What the largest image takes as RGBA of 64-bit floats. No file may decode to more.
inline double MostDecodedBytes(const Limits& limits) {
  return 32.0 * static_cast<double>(limits.max_pixels);
}

// A file's own text, made safe for a message.
std::string Printable(std::string_view text);

inline constexpr std::string_view kConvertToPng = "convert the image to PNG";
inline constexpr std::string_view kExtractFrames =
    "save its frames as images, as `ffmpeg -i FILE -qscale:v 2 frames/%05d.jpg` does";

// `format` is as people write it: "JPEG".
[[noreturn]] void ThrowTruncated(std::string_view format);
[[noreturn]] void ThrowCorrupt(std::string_view format, std::string_view cause);
// `variant` is such as "12-bit JPEG".
[[noreturn]] void ThrowUnsupported(std::string_view variant, std::string_view cure = kConvertToPng);

}  // namespace fovea::image
