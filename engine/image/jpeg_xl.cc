// JPEG XL through libjxl; of an animation, the first frame. Its orientation is that of its own
// header, which the standard puts before the one in its EXIF block.
//
// A tiny file can make libjxl take gigabytes, run for hours or abort, and it offers no limit for
// any of these. So the pixels are decoded by jpeg_xl_main.cc, in a process that has limits.

#include <jxl/decode.h>

#include <array>
#include <new>
#include <string>
#include <vector>

#include "fovea/core/error.h"
#include "fovea/image/child_process.h"
#include "fovea/image/exif.h"
#include "fovea/image/reader.h"

namespace fovea::image {
namespace {

constexpr std::string_view kName = "JPEG XL";

using Decoder = Owned<JxlDecoder, JxlDecoderDestroy>;

void Check(JxlDecoderStatus status, JxlDecoderStatus expected = JXL_DEC_SUCCESS) {
  if (status == expected) return;
  if (status == JXL_DEC_NEED_MORE_INPUT) ThrowTruncated(kName);
  ThrowCorrupt(kName, "its header or its compressed pixels are damaged");
}

// The input is left open, so that libjxl asks for more where the file is truncated.
Decoder Start(Bytes data, int events) {
  Decoder decoder(JxlDecoderCreate(nullptr));
  if (!decoder) throw std::bad_alloc();
  Check(JxlDecoderSubscribeEvents(decoder.get(), events));
  Check(JxlDecoderSetKeepOrientation(decoder.get(), JXL_TRUE));
  Check(JxlDecoderSetInput(decoder.get(), AsUint8(data), data.size()));
  return decoder;
}

class JpegXlReader final : public Reader {
 public:
  JpegXlReader(Bytes data, const Limits& limits) : data_(data), checkpoint_(limits.checkpoint) {
    const Decoder decoder = Start(data, JXL_DEC_BASIC_INFO);
    JxlBasicInfo info;
    Check(JxlDecoderProcessInput(decoder.get()), JXL_DEC_BASIC_INFO);
    Check(JxlDecoderGetBasicInfo(decoder.get(), &info));
    stored_.size = CheckedSize(info.xsize, info.ysize, limits);
    stored_.exif_orientation = info.orientation;
    for (size_t i = 0; i < info.num_extra_channels; ++i) {
      JxlExtraChannelInfo extra;
      Check(JxlDecoderGetExtraChannelInfo(decoder.get(), i, &extra));
      if (extra.type == JXL_CHANNEL_BLACK) ThrowUnsupported("JPEG XL in CMYK");
    }

    layout_.sample = info.bits_per_sample <= 8 ? Sample::kUint8 : Sample::kUint16;
    if (info.bits_per_sample > 16 || info.exponent_bits_per_sample > 0) {
      layout_.sample = Sample::kFloat32;
    }
    layout_.colour = info.num_color_channels == 1 ? Colour::kGrey : Colour::kRgb;
    layout_.has_alpha = info.alpha_bits > 0;
    layout_.channels = static_cast<int>(info.num_color_channels) + (layout_.has_alpha ? 1 : 0);
    stored_.depth = layout_.depth();
    stored_.has_floats = layout_.sample == Sample::kFloat32;

    // libjxl pads its planes of 32-bit samples, and keeps several of each for layers and patches.
    constexpr size_t kProgramBytes = 48 << 20;
    constexpr size_t kSampleBytes = 20;
    constexpr size_t kPaddingPx = 256;
    const size_t pixels = stored_.size.pixels();
    const size_t samples =
        (info.xsize + kPaddingPx) * (info.ysize + kPaddingPx) * (3 + info.num_extra_channels);
    if (4.0 * static_cast<double>(pixels * (3 + info.num_extra_channels)) >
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
  const Decoder owner = Start(file, JXL_DEC_BOX);
  JxlDecoder* decoder = owner.get();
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
