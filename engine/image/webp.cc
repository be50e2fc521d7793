// WebP through libwebp; of an animation, the first frame.

#include <webp/decode.h>
#include <webp/demux.h>

#include "fovea/image/orientation.h"
#include "fovea/image/reader.h"

namespace fovea::image {
namespace {

constexpr std::string_view kName = "WebP";
constexpr PixelLayout kRgba{Sample::kUint8, Colour::kRgb, 4, true};

class WebpReader final : public Reader {
 public:
  WebpReader(Bytes data, const Limits& limits) : data_{AsUint8(data), data.size()} {
    if (!Holds(data, 8, NumberAt(data, 4, 4, std::endian::little))) ThrowTruncated(kName);
    const Owned<WebPDemuxer, WebPDemuxDelete> demuxer(WebPDemux(&data_));
    if (!demuxer) ThrowCorrupt(kName, "its chunks are not valid");
    stored_.size = CheckedSize(WebPDemuxGetI(demuxer.get(), WEBP_FF_CANVAS_WIDTH),
                               WebPDemuxGetI(demuxer.get(), WEBP_FF_CANVAS_HEIGHT), limits);
    is_animated_ = (WebPDemuxGetI(demuxer.get(), WEBP_FF_FORMAT_FLAGS) & ANIMATION_FLAG) != 0;

    if (WebPChunkIterator exif; WebPDemuxGetChunk(demuxer.get(), "EXIF", 1, &exif) != 0) {
      stored_.exif_orientation =
          ReadExifOrientation(std::as_bytes(std::span(exif.chunk.bytes, exif.chunk.size)));
      WebPDemuxReleaseChunkIterator(&exif);
    }
    // The picture, the lossless decoder's own copy, and what an animation keeps for the next frame.
    constexpr size_t kTableBytes = 1 << 20;
    stored_.work_bytes =
        kTableBytes + stored_.size.pixels() * (is_animated_ ? 3 : 2) * kRgba.pixel_bytes();
  }

  void Read(Canvas& canvas) override {
    if (is_animated_) {
      ReadFirstFrame(canvas);
      return;
    }
    const size_t bytes = RowBytes() * stored_.size.height;
    const auto pixels = std::make_unique_for_overwrite<uint8_t[]>(bytes);
    Check(WebPDecodeRGBAInto(data_.bytes, data_.size, pixels.get(), bytes,
                             static_cast<int>(RowBytes())) != nullptr);
    PutAll(canvas, pixels.get());
  }

 private:
  static void Check(bool succeeded) {
    if (!succeeded) ThrowCorrupt(kName, "its compressed pixels are damaged");
  }

  size_t RowBytes() const { return stored_.size.width * kRgba.pixel_bytes(); }

  void ReadFirstFrame(Canvas& canvas) const {
    const Owned<WebPAnimDecoder, WebPAnimDecoderDelete> decoder(
        WebPAnimDecoderNew(&data_, nullptr));
    uint8_t* pixels = nullptr;
    int time_ms = 0;
    Check(decoder && WebPAnimDecoderGetNext(decoder.get(), &pixels, &time_ms) != 0);
    PutAll(canvas, pixels);
  }

  void PutAll(Canvas& canvas, const uint8_t* pixels) const {
    for (int y = 0; y < stored_.size.height; ++y) canvas.PutRow(y, pixels + y * RowBytes(), kRgba);
  }

  WebPData data_;
  bool is_animated_ = false;
};

}  // namespace

std::unique_ptr<Reader> OpenWebp(Bytes data, const Limits& limits) {
  return std::make_unique<WebpReader>(data, limits);
}

}  // namespace fovea::image
