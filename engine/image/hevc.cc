// One HEVC frame, through libde265.

#include <libde265/de265.h>

#include <algorithm>
#include <new>
#include <utility>

#include "fovea/image/boxes.h"
#include "fovea/image/frame_codec.h"
#include "fovea/image/reader.h"

namespace fovea::image {
namespace {

constexpr std::string_view kName = "HEIC";

// Types of NAL unit (ITU-T H.265, table 7-1). Those below kVideoParameters are slices.
constexpr uint64_t kFirstIntraSlice = 16;
constexpr uint64_t kVideoParameters = 32;
constexpr uint64_t kSequenceParameters = 33;
constexpr uint64_t kPictureParameters = 34;

// The bits of a NAL unit, without the bytes that keep start codes out of it.
class BitReader {
 public:
  explicit BitReader(Bytes unit) : unit_(unit) {}

  uint64_t Read(int count) {
    uint64_t value = 0;
    for (; count > 0; --count, ++bit_) {
      if (bit_ % 8 == 0 && bit_ >= 16 && BigEndianAt(unit_, bit_ / 8 - 2, 3) == 3) bit_ += 8;
      value = (value << 1U) | ((BigEndianAt(unit_, bit_ / 8, 1) >> (7 - bit_ % 8)) & 1U);
    }
    return value;
  }

  uint64_t ReadExpGolomb() {
    int zeros = 0;
    while (zeros < 32 && Read(1) == 0) ++zeros;
    return (uint64_t{1} << zeros) - 1 + Read(zeros);
  }

 private:
  Bytes unit_;
  uint64_t bit_ = 0;
};

// libde265 would allocate for whatever size the sequence parameters give (section 7.3.2.2).
void CheckFrameSize(Bytes parameters, Size most) {
  constexpr int kProfileBits = 88;
  constexpr int kLevelBits = 8;
  BitReader bits(From(parameters, 2));
  bits.Read(4);
  const uint64_t sub_layers = bits.Read(3);
  bits.Read(1 + kProfileBits + kLevelBits);
  int sub_layer_bits = 0;
  for (uint64_t i = 0; sub_layers > 0 && i < 8; ++i) {
    const uint64_t present = bits.Read(2);
    if (i < sub_layers && (present & 2U) != 0) sub_layer_bits += kProfileBits;
    if (i < sub_layers && (present & 1U) != 0) sub_layer_bits += kLevelBits;
  }
  bits.Read(sub_layer_bits);
  bits.ReadExpGolomb();
  if (const uint64_t chroma_format = bits.ReadExpGolomb(); chroma_format == 3) bits.Read(1);
  const uint64_t width = bits.ReadExpGolomb();
  if (std::cmp_greater(width, most.width) || std::cmp_greater(bits.ReadExpGolomb(), most.height)) {
    ThrowCorrupt(kName, "a frame is larger than its header says");
  }
}

// Takes a length and that many bytes off `rest`.
Bytes NextUnit(Bytes& rest, size_t length_bytes) {
  const uint64_t length = BigEndianAt(rest, 0, length_bytes);
  if (!Holds(rest, length_bytes, length)) ThrowCorrupt(kName, "its compressed pixels end early");
  return std::exchange(rest, rest.subspan(length_bytes + length)).subspan(length_bytes, length);
}

class FrameDecoder {
 public:
  explicit FrameDecoder(const CodedFrame& frame) : frame_(frame) {
    [[maybe_unused]] static const de265_error keep_tables_between_decoders = de265_init();
    if (!decoder_) throw std::bad_alloc();
    // After 22 bytes of its own, hvcC has arrays of units (ISO/IEC 14496-15, section 8.3.3.1).
    Bytes rest = From(frame.configuration, 23);
    for (uint64_t arrays = BigEndianAt(frame.configuration, 22, 1); arrays > 0; --arrays) {
      uint64_t units = BigEndianAt(rest, 1, 2);
      for (rest = From(rest, 3); units > 0; --units) Push(NextUnit(rest, 2));
    }
    const size_t length_bytes = 1 + (BigEndianAt(frame.configuration, 21, 1) & 3U);
    for (rest = frame.data; !rest.empty();) Push(NextUnit(rest, length_bytes));
  }

  Planes Decode() {
    Check(de265_flush_data(decoder_.get()));
    const de265_image* picture = nullptr;
    for (int more = 1; more != 0 && picture == nullptr;) {
      if (frame_.checkpoint != nullptr) (*frame_.checkpoint)();
      Check(de265_decode(decoder_.get(), &more));
      picture = de265_peek_next_picture(decoder_.get());
    }
    Check(de265_get_warning(decoder_.get()));  // It would make up what it could not decode.
    if (picture == nullptr) ThrowCorrupt(kName, "its compressed pixels hold no picture");

    Planes image = {.matrix = {de265_get_image_matrix_coefficients(picture),
                               de265_get_image_full_range_flag(picture) != 0}};
    const de265_chroma chroma = de265_get_chroma_format(picture);
    for (int c = 0; c < (chroma == de265_chroma_mono ? 1 : 3); ++c) {
      int stride_bytes = 0;
      const uint8_t* samples = de265_get_image_plane(picture, c, &stride_bytes);
      const int bits = de265_get_bits_per_pixel(picture, c);
      const Size size = {de265_get_image_width(picture, c), de265_get_image_height(picture, c)};
      if (samples == nullptr || size.width < 1 || size.height < 1 || bits < 8 || bits > 16) {
        ThrowCorrupt(kName, "its compressed pixels are damaged");
      }
      const Size step = {c > 0 && chroma != de265_chroma_444 ? 2 : 1,
                         c > 0 && chroma == de265_chroma_420 ? 2 : 1};
      image.planes.push_back({samples, bits > 8 ? 2U : 1U, stride_bytes, size, bits, 0, step});
    }
    return image;
  }

 private:
  static void Check(de265_error error) {
    if (error == DE265_ERROR_OUT_OF_MEMORY) throw std::bad_alloc();
    if (error != DE265_OK) ThrowCorrupt(kName, de265_get_error_text(error));
  }

  // Only what the base layer of the first picture needs.
  void Push(Bytes unit) {
    constexpr int kMostUnits = 4096;  // The highest level allows 600 slices.
    const uint64_t header = BigEndianAt(unit, 0, 2);
    const uint64_t type = (header >> 9U) & 63U;
    const uint64_t layer = (header >> 3U) & 63U;
    if (unit.size() < 3 || layer != 0 || type > kPictureParameters) return;
    const bool is_slice = type < kVideoParameters;
    if (is_slice && (BigEndianAt(unit, 2, 1) & 0x80U) != 0) ++pictures_;
    if (pictures_ > 1) return;
    if (type < kFirstIntraSlice) ThrowUnsupported("HEIC that is predicted from another picture");
    if (type == kSequenceParameters) CheckFrameSize(unit, frame_.most);
    if (++units_ > kMostUnits) ThrowCorrupt(kName, "a frame has too many parts");
    Check(de265_push_NAL(decoder_.get(), unit.data(), static_cast<int>(unit.size()), 0, nullptr));
  }

  const CodedFrame& frame_;
  Owned<de265_decoder_context, de265_free_decoder> decoder_{de265_new_decoder()};
  int pictures_ = 0;
  int units_ = 0;
};

bool IsDeep(Bytes hvcc) { return (BigEndianAt(hvcc, 17, 2) & 0x0707U) != 0; }

void DecodeFrame(const CodedFrame& frame, const FrameVisitor& visit) {
  FrameDecoder decoder(frame);
  visit(decoder.Decode());
}

}  // namespace

const FrameCodec kHevc = {"hvc1", "hvcC", IsDeep, DecodeFrame};

}  // namespace fovea::image
