#include "fovea/image/decode.h"

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <new>
#include <vector>

#include "fovea/core/error.h"
#include "fovea/image/canvas.h"
#include "fovea/image/colour.h"
#include "fovea/image/formats.h"
#include "fovea/image/gaps.h"
#include "fovea/image/levels.h"
#include "fovea/image/orientation.h"
#include "fovea/image/reader.h"

namespace fovea::image {
namespace {

struct Opened {
  std::unique_ptr<Reader> reader;
  Header header;
  Size read_size;  // Before the orientation, and after any reduction.
  const std::function<void()>* checkpoint = nullptr;
};

Opened Open(const Source& source, const DecodeOptions& options, const Limits& limits,
            uint32_t max_size = 0) {
  Opened opened = {.checkpoint = limits.checkpoint};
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
  // Means of narrow levels would be rounded before they were stretched.
  if (max_size != 0 && !options.stretch_contrast) {
    const uint32_t longer = std::max(stored.size.width, stored.size.height);
    header.reduction_factor = opened.reader->Reduce(std::max<int>(1, longer / max_size));
  }
  opened.read_size = Reduction{stored.size, header.reduction_factor}.reduced();
  const size_t image_bytes = GreyView{nullptr, opened.read_size, stored.depth}.bytes();
  header.decode_bytes = stored.work_bytes + image_bytes * (header.exif_orientation == 1 ? 1 : 2);
  header.may_have_gaps = stored.marks_gaps || stored.has_floats;
  if (header.may_have_gaps) header.decode_bytes += GapFillingBytes(header.size);
  header.staging = stored.staging;
  if (auto* need = std::get_if<StagingNeed>(&header.staging)) {
    need->host_bytes += stored.work_bytes;
    if (options.stretch_contrast) header.staging = JpegDecline::kStretchContrast;
  }
  return opened;
}

void Fill(Canvas& canvas, Reader& reader) {
  try {
    reader.Read(canvas);
  } catch (const std::bad_alloc&) {
    throw Error(Reason::kOutOfMemory, "there was not enough host memory to decode the image");
  }
}

GreyImage ReadStored(const Opened& opened, Canvas::Purpose purpose, const HostAllocator& allocate) {
  GreyImage image{nullptr, opened.read_size,
                  purpose == Canvas::Purpose::kMask ? GreyDepth::kUint8 : opened.header.depth};
  image.pixels = allocate(image.view().bytes());
  Canvas canvas(image.pixels.get(), image.size, purpose, image.depth, opened.checkpoint);
  Fill(canvas, *opened.reader);
  if (canvas.is_mask()) canvas.FinishMask();
  if (image.depth == GreyDepth::kFloat32) image.depth = canvas.FinishDeep();
  return image;
}

GreyImage Read(const Opened& opened, Canvas::Purpose purpose, const HostAllocator& allocate) {
  const int orientation = opened.header.exif_orientation;
  if (orientation == 1) return ReadStored(opened, purpose, allocate);
  return Orient(ReadStored(opened, purpose, AllocateOnHeap).view(), orientation, allocate);
}

std::optional<Reduction> ReductionOf(const Opened& opened) {
  const Header& header = opened.header;
  if (header.reduction_factor == 1) return std::nullopt;
  return OrientedReduction(opened.reader->stored().size, header.reduction_factor,
                           header.exif_orientation);
}

}  // namespace

Header Probe(const Source& source, const DecodeOptions& options, const Limits& limits,
             uint32_t max_size) {
  return Open(source, options, limits, max_size).header;
}

Decoded Decode(const Source& source, const DecodeOptions& options, const Limits& limits,
               const HostAllocator& allocate, uint32_t max_size) {
  const Opened opened = Open(source, options, limits, max_size);
  Decoded decoded{Read(opened, Canvas::Purpose::kImage, allocate), opened.header.exif_orientation};
  decoded.warnings =
      AdjustLevels(decoded.image, options.stretch_contrast, opened.reader->stored().marks_gaps);
  if (opened.header.may_have_gaps) decoded.mask = FillGaps(decoded.image, allocate);
  decoded.reduction = ReductionOf(opened);
  return decoded;
}

std::variant<Staged, JpegDecline> Stage(const Source& source, const DecodeOptions& options,
                                        const Limits& limits, const HostAllocator& allocate,
                                        uint32_t max_size) {
  const Opened opened = Open(source, options, limits, max_size);
  if (const auto* decline = std::get_if<JpegDecline>(&opened.header.staging)) return *decline;
  auto result = opened.reader->Stage(opened.header.exif_orientation, allocate);
  if (auto* staged = std::get_if<Staged>(&result)) staged->reduction = ReductionOf(opened);
  return result;
}

ColourImage DecodeColour(const Source& source, const DecodeOptions& options, const Limits& limits) {
  const Opened opened = Open(source, options, limits);
  ColourImage image{opened.read_size, std::vector<Rgb>(opened.read_size.pixels())};
  Canvas canvas(image.pixels.data(), image.size, Canvas::Purpose::kColour, GreyDepth::kUint8,
                opened.checkpoint);
  Fill(canvas, *opened.reader);
  if (opened.header.exif_orientation == 1) return image;
  return Orient(image, opened.header.exif_orientation);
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
