// JPEG through libjpeg-turbo. Asking it for grey skips all work on chroma but the entropy decoding.
//
// libjpeg's error handlers must not return. Ours throw: its frames hold nothing that
// jpeg_destroy_decompress does not free, and 64-bit Linux has unwind tables for C.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdio>  // jpeglib.h needs FILE.
#include <string>
#include <vector>

#include <jpeglib.h>

#include <jerror.h>

#include "fovea/core/error.h"
#include "fovea/image/jpeg_staging.h"
#include "fovea/image/orientation.h"
#include "fovea/image/reader.h"

namespace fovea::image {
namespace {

constexpr std::string_view kName = "JPEG";

class JpegReader final : public Reader {
 public:
  JpegReader(Bytes data, const Limits& limits)
      : max_scans_(limits.max_progressive_scans), checkpoint_(limits.checkpoint) {
    jpeg_.err = jpeg_std_error(&errors_);
    errors_.error_exit = [](j_common_ptr jpeg) { Self(jpeg).Fail(); };
    errors_.emit_message = [](j_common_ptr jpeg, int level) {
      if (level < 0) Self(jpeg).OnWarning();
    };
    progress_.progress_monitor = [](j_common_ptr jpeg) { Self(jpeg).OnProgress(); };
    jpeg_.client_data = this;
    jpeg_create_decompress(&jpeg_);
    jpeg_.progress = &progress_;
    jpeg_mem_src(&jpeg_, AsUint8(data), data.size());
    jpeg_set_marker_processor(&jpeg_, JPEG_APP0 + 1, [](j_decompress_ptr jpeg) -> boolean {
      Self(jpeg).ReadApp1();
      return TRUE;
    });

    jpeg_read_header(&jpeg_, TRUE);
    stored_.size = CheckedSize(jpeg_.image_width, jpeg_.image_height, limits);
    if (jpeg_.jpeg_color_space == JCS_UNKNOWN) {
      ThrowUnsupported(fmt::format("JPEG with {} colour components", jpeg_.num_components));
    }
    has_many_scans_ = jpeg_has_multiple_scans(&jpeg_) != FALSE;
    stored_.work_bytes = WorkBytes();
    if (!has_many_scans_) stored_.staging = PlanJpegStaging(jpeg_);
  }

  // These give the means of squares of pixels, and have SIMD code. libjpeg also scales by 5/8, 6/8
  // and 7/8, but more slowly than not at all, and by 3/8 no faster than by a half.
  int Reduce(int most) override {
    jpeg_.scale_denom = std::bit_floor<unsigned>(std::min(most, DCTSIZE));
    return static_cast<int>(jpeg_.scale_denom);
  }

  void Read(Canvas& canvas) override {
    if (jpeg_.out_color_space == JCS_CMYK) {
      ReadCmyk(canvas);
    } else {
      ReadInPlace(canvas);
    }
    // Not jpeg_finish_decompress: whatever follows the last pixel is of no concern.
  }

  std::variant<Staged, JpegDecline> Stage(int orientation, const HostAllocator& allocate) override {
    jpeg_.out_color_space = JCS_GRAYSCALE;
    jpeg_start_decompress(&jpeg_);
    OnProgress();
    return StageJpeg(jpeg_, orientation, allocate);
  }

 private:
  // A member, so that it is destroyed even if our constructor throws.
  struct Decompressor : jpeg_decompress_struct {
    Decompressor() : jpeg_decompress_struct{} {}
    Decompressor(const Decompressor&) = delete;
    Decompressor& operator=(const Decompressor&) = delete;
    ~Decompressor() { jpeg_destroy_decompress(this); }
  };

  template <typename Jpeg>
  static JpegReader& Self(Jpeg* jpeg) {
    return *static_cast<JpegReader*>(jpeg->client_data);
  }

  void ReadInPlace(Canvas& canvas) {
    jpeg_.out_color_space = canvas.is_colour() ? JCS_RGB : JCS_GRAYSCALE;
    jpeg_start_decompress(&jpeg_);
    std::array<JSAMPROW, 16> rows{};
    while (jpeg_.output_scanline < jpeg_.output_height) {
      const JDIMENSION y = jpeg_.output_scanline;
      const JDIMENSION count = std::min<JDIMENSION>(rows.size(), jpeg_.output_height - y);
      for (JDIMENSION i = 0; i < count; ++i) rows[i] = canvas.Row(static_cast<int>(y + i));
      jpeg_read_scanlines(&jpeg_, rows.data(), count);
    }
  }

  // Inks are stored inverted, as Adobe's programs write them and every reader assumes.
  void ReadCmyk(Canvas& canvas) {
    jpeg_start_decompress(&jpeg_);
    std::vector<std::array<uint8_t, 4>> pixels(jpeg_.output_width);
    for (int y = 0; y < static_cast<int>(jpeg_.output_height); ++y) {
      auto* row = reinterpret_cast<JSAMPROW>(pixels.data());
      jpeg_read_scanlines(&jpeg_, &row, 1);
      for (auto& pixel : pixels) {
        for (int c = 0; c < 3; ++c) pixel[c] = (pixel[c] * pixel[3] + 127) / 255;
      }
      canvas.PutRow(y, row, {Sample::kUint8, Colour::kRgb, 4});
    }
  }

  // Looks at the segment where it lies, since libjpeg would keep a copy of each.
  void ReadApp1() {
    jpeg_source_mgr& source = *jpeg_.src;
    const Bytes rest = std::as_bytes(std::span(source.next_input_byte, source.bytes_in_buffer));
    const size_t length = std::max(NumberAt(rest, 0, 2, std::endian::big), 2U);
    if (length > rest.size()) ThrowTruncated(kName);
    const Bytes segment = rest.subspan(2, length - 2);
    if (!has_exif_ && HasAt(segment, 0, kExifPrefix)) {
      has_exif_ = true;
      stored_.exif_orientation = ReadExifOrientation(segment);
    }
    source.next_input_byte += length;
    source.bytes_in_buffer -= length;
  }

  size_t WorkBytes() const {
    constexpr size_t kTableBytes = 64 << 10;
    constexpr size_t kBufferedRows = 64;
    size_t bytes = kTableBytes + kBufferedRows * jpeg_.image_width * jpeg_.num_components;
    if (has_many_scans_) {  // Then every coefficient is held until the last scan.
      for (const auto& component : std::span(jpeg_.comp_info, jpeg_.num_components)) {
        bytes += sizeof(JBLOCK) * (component.width_in_blocks + component.h_samp_factor) *
                 (component.height_in_blocks + component.v_samp_factor);
      }
    }
    return bytes;
  }

  // All scans of a progressive file are read before the first row reaches the canvas.
  void OnProgress() const {
    if (checkpoint_ != nullptr) (*checkpoint_)();
    if (static_cast<uint32_t>(jpeg_.input_scan_number) > max_scans_) {
      throw Error(Reason::kLimitExceeded,
                  fmt::format("the progressive JPEG has more scans than the limit of {}; save it "
                              "again, or raise the server's limit",
                              max_scans_));
    }
  }

  // libjpeg only warns when it makes up pixels.
  void OnWarning() {
    switch (errors_.msg_code) {
      case JWRN_ADOBE_XFORM:
      case JWRN_EXTRANEOUS_DATA:
      case JWRN_JFIF_MAJOR:
      case JWRN_NOT_SEQUENTIAL:
        return;  // Cameras do these, and every pixel is there.
      case JWRN_JPEG_EOF:
        // A single Huffman scan may lack just its end marker; if it lacks more, another warning
        // follows. Other codings give no second sign.
        reached_end_ = true;
        if (jpeg_.output_height > 0 && !has_many_scans_ && jpeg_.arith_code == FALSE) return;
        [[fallthrough]];
      default:
        Fail();
    }
  }

  [[noreturn]] void Fail() {
    if (reached_end_) ThrowTruncated(kName);
    const int detail = errors_.msg_parm.i[0];
    switch (errors_.msg_code) {
      case JERR_OUT_OF_MEMORY:
        throw Error(Reason::kOutOfMemory, "there was not enough host memory to decode the JPEG");
      case JERR_IMAGE_TOO_BIG:
        throw Error(Reason::kLimitExceeded,
                    fmt::format("the JPEG is {}x{}, and the limit for a side is {}; shrink it",
                                jpeg_.image_width, jpeg_.image_height, detail));
      case JERR_BAD_PRECISION:
        ThrowUnsupported(fmt::format("{}-bit JPEG", detail));
      case JERR_SOF_UNSUPPORTED:  // SOF3 and SOF11, or else the differential frames.
        ThrowUnsupported(detail == 0xC3 || detail == 0xCB ? "lossless JPEG" : "hierarchical JPEG");
      case JERR_FRACT_SAMPLE_NOTIMPL:
        ThrowUnsupported("JPEG with fractional sampling");
      case JERR_EMPTY_IMAGE:
        if (jpeg_.image_width > 0 && jpeg_.image_height == 0) {
          ThrowUnsupported("JPEG whose height follows its pixels, in a DNL marker,");
        }
        break;
      case JERR_UNKNOWN_MARKER:
        if (detail == 0xF7) ThrowUnsupported("JPEG-LS");
        if (detail == 0xDE) ThrowUnsupported("hierarchical JPEG");
        break;
      case JWRN_HIT_MARKER:
        ThrowCorrupt(kName, "its compressed pixels are truncated or damaged");
      default:
        break;
    }
    std::array<char, JMSG_LENGTH_MAX> message{};
    errors_.format_message(reinterpret_cast<j_common_ptr>(&jpeg_), message.data());
    ThrowCorrupt(kName, message.data());
  }

  uint32_t max_scans_;
  const std::function<void()>* checkpoint_;
  bool has_exif_ = false;
  bool has_many_scans_ = false;
  bool reached_end_ = false;
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  Decompressor jpeg_;
};

}  // namespace

std::unique_ptr<Reader> OpenJpeg(Bytes data, const Limits& limits) {
  return std::make_unique<JpegReader>(data, limits);
}

}  // namespace fovea::image
