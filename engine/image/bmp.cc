// Windows and OS/2 bitmaps: palettes, run lengths, and true colour with any bit fields.

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <vector>

#include "fovea/image/reader.h"

namespace fovea::image {
namespace {

constexpr std::string_view kName = "BMP";
constexpr size_t kFileHeaderBytes = 14;
constexpr uint32_t kCoreHeaderBytes = 12;  // OS/2's, with 16-bit sizes and 3-byte colours.
constexpr uint32_t kInfoHeaderBytes = 40;  // Later headers add to this one.

enum class Compression : uint32_t {
  kNone = 0,
  kRle8 = 1,
  kRle4 = 2,
  kBitFields = 3,
  kAlphaBitFields = 6,
};

class BmpReader final : public Reader {
 public:
  BmpReader(Bytes data, const Limits& limits) : data_(data), header_bytes_(Field(14, 4)) {
    if (header_bytes_ != kCoreHeaderBytes && header_bytes_ < kInfoHeaderBytes) {
      ThrowUnsupported(fmt::format("BMP with a {}-byte header", header_bytes_));
    }
    const bool is_core = header_bytes_ == kCoreHeaderBytes;
    const int64_t width = is_core ? int64_t{Field(18, 2)} : SignedField(18);
    const int64_t height = is_core ? int64_t{Field(20, 2)} : SignedField(22);
    if (width < 0) ThrowCorrupt(kName, "its width is negative");
    stored_.size = CheckedSize(width, std::abs(height), limits);
    is_top_down_ = height < 0;
    bits_ = static_cast<int>(Field(is_core ? 24 : 28, 2));
    compression_ = is_core ? Compression::kNone : Compression{Field(30, 4)};
    CheckVariant();

    pixels_offset_ = Field(10, 4);
    if (pixels_offset_ < kFileHeaderBytes + header_bytes_) {
      ThrowCorrupt(kName, "its pixels begin inside its header");
    }
    const uint64_t row_bytes = (width * bits_ + 7) / 8;
    stride_bytes_ = (row_bytes + 3) / 4 * 4;
    const uint64_t needed = IsRle() ? 0 : stride_bytes_ * (stored_.size.height - 1) + row_bytes;
    if (!Holds(data, pixels_offset_, needed)) ThrowTruncated(kName);
    stored_.work_bytes = width * sizeof(Rgb);
  }

  void Read(Canvas& canvas) override {
    if (IsRle()) {
      ReadRuns(canvas);
    } else if (bits_ <= 8) {
      const Palette palette = ReadPalette();
      for (int i = 0; i < stored_.size.height; ++i) {
        canvas.PutIndexedRow(Y(i), StoredRow(i), bits_, palette);
      }
    } else if (const Masks masks = ReadMasks(); masks == kBgrMasks && bits_ >= 24) {
      for (int i = 0; i < stored_.size.height; ++i) {
        canvas.PutRow(Y(i), StoredRow(i), {Sample::kUint8, Colour::kBgr, bits_ / 8});
      }
    } else {
      ReadBitFields(canvas, masks);
    }
    if (canvas.is_mask()) ReadAlpha(canvas);
  }

 private:
  using Masks = std::array<uint32_t, 3>;  // Red, green, blue.
  static constexpr Masks kBgrMasks = {0xFF0000, 0xFF00, 0xFF};

  uint32_t Field(uint64_t offset, size_t count) const {
    if (!Holds(data_, offset, count)) ThrowTruncated(kName);
    return NumberAt(data_, offset, count, std::endian::little);
  }
  int64_t SignedField(uint64_t offset) const { return static_cast<int32_t>(Field(offset, 4)); }

  bool IsRle() const {
    return compression_ == Compression::kRle8 || compression_ == Compression::kRle4;
  }
  bool HasBitFields() const {
    return compression_ == Compression::kBitFields || compression_ == Compression::kAlphaBitFields;
  }
  int Y(int row) const { return is_top_down_ ? row : stored_.size.height - 1 - row; }
  uint64_t RowOffset(int row) const { return pixels_offset_ + row * stride_bytes_; }
  const uint8_t* StoredRow(int row) const { return AsUint8(data_) + RowOffset(row); }

  void CheckVariant() const {
    const bool is_plain = bits_ == 24 || (bits_ <= 32 && std::has_single_bit<unsigned>(bits_));
    if ((compression_ == Compression::kNone && is_plain) ||
        (compression_ == Compression::kRle8 && bits_ == 8) ||
        (compression_ == Compression::kRle4 && bits_ == 4) ||
        (HasBitFields() && is_plain && bits_ >= 16)) {
      return;
    }
    ThrowUnsupported(fmt::format("BMP with {} bits a pixel and compression {}", bits_,
                                 static_cast<uint32_t>(compression_)));
  }

  // It fills the space between the header and the pixels. Colours that it lacks are black.
  Palette ReadPalette() const {
    const uint64_t first = kFileHeaderBytes + header_bytes_;
    const uint64_t entry_bytes = header_bytes_ == kCoreHeaderBytes ? 3 : 4;
    Palette palette{};
    const size_t count = std::min<size_t>(palette.size(), (pixels_offset_ - first) / entry_bytes);
    if (count == 0) ThrowCorrupt(kName, "its palette is missing");
    for (size_t i = 0; i < count; ++i) {
      for (size_t c = 0; c < 3; ++c) palette[i][2 - c] = Field(first + i * entry_bytes + c, 1);
    }
    return palette;
  }

  Masks ReadMasks() const {
    if (!HasBitFields()) return bits_ == 16 ? Masks{0x7C00, 0x3E0, 0x1F} : kBgrMasks;
    constexpr size_t kFirst = kFileHeaderBytes + kInfoHeaderBytes;
    return {Field(kFirst, 4), Field(kFirst + 4, 4), Field(kFirst + 8, 4)};
  }

  // Without bit fields the fourth byte is alpha or else always zero, which then hides nothing.
  void ReadAlpha(Canvas& canvas) const {
    uint32_t alpha = bits_ == 32 && !HasBitFields() ? 0xFF000000 : 0;
    if (compression_ == Compression::kAlphaBitFields || (HasBitFields() && header_bytes_ >= 56)) {
      alpha = Field(kFileHeaderBytes + kInfoHeaderBytes + sizeof(Masks), 4);
    }
    const size_t pixel_bytes = bits_ / 8;
    for (int i = 0; alpha != 0 && i < stored_.size.height; ++i) {
      for (int x = 0; x < stored_.size.width; ++x) {
        if ((Field(RowOffset(i) + x * pixel_bytes, pixel_bytes) & alpha) == 0) {
          canvas.MarkTransparent(x, Y(i));
        }
      }
    }
  }

  void ReadBitFields(Canvas& canvas, const Masks& masks) const {
    const size_t pixel_bytes = bits_ / 8;
    std::vector<Rgb> row(stored_.size.width);
    for (int i = 0; i < stored_.size.height; ++i) {
      for (size_t x = 0; x < row.size(); ++x) {
        const uint64_t pixel = Field(RowOffset(i) + x * pixel_bytes, pixel_bytes);
        for (size_t c = 0; c < 3; ++c) {
          row[x][c] = masks[c] == 0 ? 0 : (pixel & masks[c]) * 255 / masks[c];
        }
      }
      canvas.PutRow(Y(i), row.data(), {Sample::kUint8, Colour::kRgb, 3});
    }
  }

  // Pairs of a count and a value, where a count of 0 makes the value a command. Skipped pixels take
  // the first colour, and those beyond a row's end, which some writers pad with, are dropped.
  void ReadRuns(Canvas& canvas) const {
    constexpr uint32_t kEndOfRow = 0;
    constexpr uint32_t kEndOfImage = 1;
    constexpr uint32_t kSkip = 2;
    const Palette palette = ReadPalette();
    const int height = stored_.size.height;
    std::vector<uint8_t> indices(stored_.size.width);
    size_t x = 0;
    int row = 0;
    const auto put = [&](uint32_t byte, uint32_t position) {
      const uint32_t nibble = position % 2 == 0 ? byte >> 4 : byte & 15;
      if (x < indices.size()) indices[x++] = bits_ == 8 ? byte : nibble;
    };
    const auto finish_rows = [&](uint32_t count) {
      for (; count > 0 && row < height; --count) {
        canvas.PutIndexedRow(Y(row++), indices.data(), 8, palette);
        std::ranges::fill(indices, 0);
      }
    };

    uint64_t at = pixels_offset_;
    while (row < height) {
      const bool is_complete = row == height - 1 && x >= indices.size();
      const uint32_t count = is_complete ? 0 : Field(at, 1);
      const uint32_t value = is_complete ? kEndOfImage : Field(at + 1, 1);
      at += 2;
      if (count > 0) {
        for (uint32_t i = 0; i < count; ++i) put(value, i);
      } else if (value == kEndOfRow) {
        finish_rows(1);
        x = 0;
      } else if (value == kEndOfImage) {
        finish_rows(height);
      } else if (value == kSkip) {
        x += Field(at, 1);
        finish_rows(Field(at + 1, 1));
        at += 2;
      } else {  // That many pixels as they are, padded to two bytes.
        for (uint32_t i = 0; i < value; ++i) put(Field(at + i * bits_ / 8, 1), i);
        at += (uint64_t{value} * bits_ + 15) / 16 * 2;
      }
    }
  }

  Bytes data_;
  uint32_t header_bytes_;
  int bits_ = 0;
  Compression compression_ = Compression::kNone;
  bool is_top_down_ = false;
  uint64_t pixels_offset_ = 0;
  uint64_t stride_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Reader> OpenBmp(Bytes data, const Limits& limits) {
  return std::make_unique<BmpReader>(data, limits);
}

}  // namespace fovea::image
