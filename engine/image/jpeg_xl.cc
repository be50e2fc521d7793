// JPEG XL through libjxl; of an animation, the first frame. Its orientation is that of its own
// header, which the standard puts before the one in its EXIF block.
//
// A tiny file can make libjxl take gigabytes, run for hours or abort, and it offers no limit for
// any of these. It also prints what it dislikes. So a server reads the header itself, and the
// pixels are decoded by jpeg_xl_main.cc, in a process that has limits.

#include <jxl/decode.h>

#include <array>
#include <new>
#include <string>
#include <vector>

#include "fovea/core/error.h"
#include "fovea/image/child_process.h"
#include "fovea/image/exif.h"
#include "fovea/image/jpeg_xl_header.h"
#include "fovea/image/reader.h"

namespace fovea::image {
namespace {

constexpr std::string_view kName = "JPEG XL";

void Check(JxlDecoderStatus status, JxlDecoderStatus expected = JXL_DEC_SUCCESS) {
  if (status == expected) return;
  if (status == JXL_DEC_NEED_MORE_INPUT) ThrowTruncated(kName);
  ThrowCorrupt(kName, "its header or its compressed pixels are damaged");
}

class JpegXlReader final : public Reader {
 public:
  JpegXlReader(Bytes data, const Limits& limits) : data_(data), checkpoint_(limits.checkpoint) {
    const JpegXlHeader header = ReadJpegXlHeader(data);
    stored_.size = CheckedSize(header.width, header.height, limits);
    stored_.exif_orientation = header.orientation;
    if (header.has_black) ThrowUnsupported("JPEG XL in CMYK");

    layout_.sample = header.bits <= 8 ? Sample::kUint8 : Sample::kUint16;
    if (header.bits > 16 || header.is_float) layout_.sample = Sample::kFloat32;
    layout_.colour = header.is_grey ? Colour::kGrey : Colour::kRgb;
    layout_.has_alpha = header.has_alpha;
    layout_.channels = (header.is_grey ? 1 : 3) + (header.has_alpha ? 1 : 0);
    stored_.depth = layout_.depth();
    stored_.has_floats = layout_.sample == Sample::kFloat32;

    // libjxl pads its planes of 32-bit samples, and keeps several of each for layers and patches.
    constexpr size_t kProgramBytes = 48 << 20;
    constexpr size_t kSampleBytes = 20;
    constexpr size_t kPaddingPx = 256;
    const size_t pixels = stored_.size.pixels();
    const size_t samples =
        (header.width + kPaddingPx) * (header.height + kPaddingPx) * (3 + header.extra_channels);
    if (4.0 * static_cast<double>(pixels * (3 + header.extra_channels)) >
        MostDecodedBytes(limits)) {
      throw Error(Reason::kLimitExceeded,
                  "the JPEG XL file's channels hold far more than the largest image allowed; save "
                  "it with fewer of them");
    }
    child_bytes_ =
        kProgramBytes + 2 * data.size() + samples * kSampleBytes + pixels * layout_.pixel_bytes();
    child_seconds_ = 10 + samples / 500'000;
    stored_.work_bytes = child_bytes_ + RowBytes();
  }

  void Read(Canvas& canvas) override {
    constexpr std::array kTypes = {JXL_TYPE_UINT8, JXL_TYPE_UINT16, JXL_TYPE_FLOAT};
    ChildProcess child({"fovea-jpegxl", std::to_string(layout_.channels),
                        std::to_string(kTypes[static_cast<size_t>(layout_.sample)]),
                        std::to_string(RowBytes() * stored_.size.height),
                        std::to_string(child_bytes_), std::to_string(child_seconds_)},
                       data_, checkpoint_);
    const auto read = [&](auto out) {
      if (child.Read(std::as_writable_bytes(out))) return;
      throw Error(Reason::kInvalidImage,
                  "the JPEG XL file is corrupt, or takes far more memory or time than its size "
                  "explains; if it opens elsewhere, convert the image to PNG");
    };
    JxlDecoderStatus status = JXL_DEC_ERROR;
    read(std::span(&status, 1));
    Check(status, JXL_DEC_FULL_IMAGE);
    std::vector<uint8_t> row(RowBytes());
    for (int y = 0; y < stored_.size.height; ++y) {
      read(std::span(row));
      canvas.PutRow(y, row.data(), layout_);
    }
  }

 private:
  size_t RowBytes() const { return stored_.size.width * layout_.pixel_bytes(); }

  Bytes data_;
  const std::function<void()>* checkpoint_;
  PixelLayout layout_;
  size_t child_bytes_ = 0;
  size_t child_seconds_ = 0;
};

}  // namespace

std::unique_ptr<Reader> OpenJpegXl(Bytes data, const Limits& limits) {
  return std::make_unique<JpegXlReader>(data, limits);
}

// Through libjxl, because its encoder compresses the box.
std::string JpegXlExif(Bytes file) {
  constexpr size_t kMostBytes = 1 << 17;  // Twice what fits a JPEG.
  std::string block(kMostBytes, '\0');
  const Owned<JxlDecoder, JxlDecoderDestroy> owner(JxlDecoderCreate(nullptr));
  JxlDecoder* decoder = owner.get();
  if (decoder == nullptr) throw std::bad_alloc();
  Check(JxlDecoderSubscribeEvents(decoder, JXL_DEC_BOX));
  Check(JxlDecoderSetInput(decoder, AsUint8(file), file.size()));
  JxlDecoderCloseInput(decoder);
  Check(JxlDecoderSetDecompressBoxes(decoder, JXL_TRUE));
  while (JxlDecoderProcessInput(decoder) == JXL_DEC_BOX) {
    std::array<char, 4> type{};
    Check(JxlDecoderGetBoxType(decoder, type.data(), JXL_TRUE));
    if (std::string_view(type.data(), type.size()) != "Exif") continue;
    Check(JxlDecoderSetBoxBuffer(decoder, reinterpret_cast<uint8_t*>(block.data()), block.size()));
    JxlDecoderProcessInput(decoder);
    block.resize(block.size() - JxlDecoderReleaseBoxBuffer(decoder));
    return AfterExifOffset(block);
  }
  return {};
}

}  // namespace fovea::image
