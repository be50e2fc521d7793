#include "fovea/image/decode.h"

#include <fmt/core.h>

#include <memory>
#include <new>
#include <utility>

#include "fovea/core/error.h"
#include "fovea/image/canvas.h"
#include "fovea/image/formats.h"
#include "fovea/image/levels.h"
#include "fovea/image/orientation.h"
#include "fovea/image/reader.h"

namespace fovea::image {
namespace {

struct Opened {
  std::unique_ptr<Reader> reader;
  Header header;
};

Opened Open(const Source& source, const DecodeOptions& options, const Limits& limits) {
  Opened opened;
  Header& header = opened.header;
  if (source.raw) {
    header.format = "raw";
    opened.reader = OpenRaw(source.data, *source.raw, limits);
  } else {
    if (source.data.size() > limits.max_encoded_bytes) {
      throw Error(Reason::kLimitExceeded,
                  fmt::format("the file has {} bytes, and the limit is {}; compress it, or raise "
                              "the server's limit",
                              source.data.size(), limits.max_encoded_bytes));
    }
    const Format& format = Recognise(source.data);
    header.format = format.name;
    opened.reader = format.open(source.data, limits);
  }
  const StoredImage& stored = opened.reader->stored();
  header.exif_orientation = options.stored_pixels ? 1 : stored.exif_orientation;
  header.size = Oriented(stored.size, header.exif_orientation);
  header.depth = stored.depth;
  const size_t image_bytes = GreyView{nullptr, stored.size, stored.depth}.bytes();
  header.decode_bytes = stored.work_bytes + image_bytes * (header.exif_orientation == 1 ? 1 : 2);
  return opened;
}

GreyImage ReadStored(Reader& reader, Canvas::Purpose purpose, const HostAllocator& allocate) {
  const StoredImage& stored = reader.stored();
  GreyImage image{nullptr, stored.size,
                  purpose == Canvas::Purpose::kMask ? GreyDepth::kUint8 : stored.depth};
  image.pixels = allocate(image.view().bytes());
  Canvas canvas(std::move(image), purpose);
  try {
    reader.Read(canvas);
  } catch (const std::bad_alloc&) {
    throw Error(Reason::kOutOfMemory, "there was not enough host memory to decode the image");
  }
  return std::move(canvas).Finish();
}

GreyImage Read(const Opened& opened, Canvas::Purpose purpose, const HostAllocator& allocate) {
  const int orientation = opened.header.exif_orientation;
  if (orientation == 1) return ReadStored(*opened.reader, purpose, allocate);
  return Orient(ReadStored(*opened.reader, purpose, AllocateOnHeap).view(), orientation, allocate);
}

}  // namespace

Header Probe(const Source& source, const DecodeOptions& options, const Limits& limits) {
  return Open(source, options, limits).header;
}

Decoded Decode(const Source& source, const DecodeOptions& options, const Limits& limits,
               const HostAllocator& allocate) {
  const Opened opened = Open(source, options, limits);
  Decoded decoded{Read(opened, Canvas::Purpose::kImage, allocate), opened.header.exif_orientation};
  decoded.warnings = AdjustLevels(decoded.image, options.stretch_contrast);
  return decoded;
}

GreyImage DecodeMask(const Source& source, const DecodeOptions& options, const Limits& limits,
                     const HostAllocator& allocate) {
  try {
    return Read(Open(source, options, limits), Canvas::Purpose::kMask, allocate);
  } catch (const Error& error) {
    if (error.reason() != Reason::kInvalidImage && error.reason() != Reason::kUnsupportedFormat &&
        error.reason() != Reason::kLimitExceeded) {
      throw;  // The allocator's failure is not the mask's fault.
    }
    throw Error(Reason::kInvalidMask, fmt::format("the mask cannot be read: {}", error.what()));
  }
}

}  // namespace fovea::image
