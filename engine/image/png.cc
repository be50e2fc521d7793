// PNG through libspng. Gamma and colour profiles are ignored, as OpenCV ignores them.

#include <spng.h>

#include <algorithm>
#include <cstring>
#include <new>
#include <vector>

#include "fovea/image/orientation.h"
#include "fovea/image/reader.h"

namespace fovea::image {
namespace {

constexpr std::string_view kName = "PNG";
constexpr size_t kSignatureBytes = 8;

// A chunk is a length, a type, its content and a checksum. The file may end within one.
struct Chunk {
  Bytes bytes;

  static Chunk First(Bytes rest) {
    const size_t length = NumberAt(rest, 0, 4, std::endian::big);
    return {rest.first(std::min(length + 12, rest.size()))};
  }
  Bytes content() const {
    const Bytes rest = From(bytes, 8);
    return rest.first(std::min<size_t>(NumberAt(bytes, 0, 4, std::endian::big), rest.size()));
  }
  bool Is(std::string_view type) const { return HasAt(bytes, 4, type); }
  bool IsAncillary() const { return (NumberAt(bytes, 4, 1, std::endian::big) & 0x20) != 0; }
};

class PngReader final : public Reader {
 public:
  PngReader(Bytes data, const Limits& limits) {
    if (data.size() < kSignatureBytes) ThrowTruncated(kName);
    current_ = data.first(kSignatureBytes);
    rest_ = data.subspan(kSignatureBytes);
    if (Chunk::First(rest_).Is("CgBI")) ThrowUnsupported("Apple's CgBI variant of PNG");
    stored_.exif_orientation = ReadExifOrientation(FindChunk(rest_, "eXIf"));
    chunks_ = rest_;

    if (!png_) throw std::bad_alloc();
    Check(spng_set_png_stream(png_.get(), Feed, this));
    Check(spng_get_ihdr(png_.get(), &header_));
    stored_.size = CheckedSize(header_.width, header_.height, limits);

    const bool is_rgb = header_.color_type == SPNG_COLOR_TYPE_TRUECOLOR ||
                        header_.color_type == SPNG_COLOR_TYPE_TRUECOLOR_ALPHA;
    const bool has_alpha = header_.color_type == SPNG_COLOR_TYPE_GRAYSCALE_ALPHA ||
                           header_.color_type == SPNG_COLOR_TYPE_TRUECOLOR_ALPHA;
    layout_ = {header_.bit_depth == 16 ? Sample::kUint16 : Sample::kUint8,
               is_rgb ? Colour::kRgb : Colour::kGrey, (is_rgb ? 3 : 1) + (has_alpha ? 1 : 0),
               has_alpha};
    row_bytes_ = (size_t{header_.width} * layout_.channels * header_.bit_depth + 7) / 8;
    stored_.depth = layout_.depth();
    constexpr size_t kInflateBytes = 64 << 10;
    stored_.work_bytes = kInflateBytes + row_bytes_ * (4 + (IsInterlaced() ? header_.height : 0));
  }

  void Read(Canvas& canvas) override {
    const bool has_palette = header_.color_type == SPNG_COLOR_TYPE_INDEXED;
    const bool is_indexed = has_palette || header_.bit_depth < 8;
    const Bytes transparency =
        canvas.is_mask() && !layout_.has_alpha ? FindChunk(chunks_, "tRNS") : Bytes();
    if (!is_indexed && layout_ == PixelLayout{} && !canvas.is_colour() && transparency.empty()) {
      Check(spng_decode_image(png_.get(), canvas.Row(0), stored_.size.pixels(), SPNG_FMT_PNG, 0));
      return;
    }
    const Palette palette =
        has_palette ? ReadPalette() : GreyRamp(std::min<int>(header_.bit_depth, 8));
    ForEachRow([&](int y, const uint8_t* row) {
      if (is_indexed) {
        canvas.PutIndexedRow(y, row, header_.bit_depth, palette);
      } else {
        canvas.PutRow(y, row, layout_);
      }
      for (int x = 0; !transparency.empty() && x < stored_.size.width; ++x) {
        if (IsTransparent(row, x, transparency)) canvas.MarkTransparent(x, y);
      }
    });
  }

 private:
  // The content of the first of this type, which may come after the pixels.
  static Bytes FindChunk(Bytes rest, std::string_view type) {
    while (!rest.empty()) {
      const Chunk chunk = Chunk::First(rest);
      if (chunk.Is(type)) return chunk.content();
      if (chunk.Is("IEND")) break;
      rest = rest.subspan(chunk.bytes.size());
    }
    return {};
  }

  // tRNS holds an alpha for each colour of a palette, or else the one colour that is transparent.
  bool IsTransparent(const uint8_t* row, size_t x, Bytes trns) const {
    const auto sample = [&, bits = size_t{header_.bit_depth}](size_t index) -> uint32_t {
      if (bits == 16) return Load<uint16_t>(row, index);
      return (row[index * bits / 8] >> (8 - bits - index * bits % 8)) & ((1U << bits) - 1);
    };
    if (header_.color_type == SPNG_COLOR_TYPE_INDEXED) {
      return sample(x) < trns.size() && trns[sample(x)] == std::byte{0};
    }
    const size_t channels = layout_.channels;
    for (size_t c = 0; c < channels; ++c) {
      if (sample(x * channels + c) != NumberAt(trns, 2 * c, 2, std::endian::big)) return false;
    }
    return true;
  }

  // Gives libspng only the critical chunks. It would inflate and keep the others, without bound.
  static int Feed(spng_ctx* /*png*/, void* reader, void* destination, size_t count) {
    auto& self = *static_cast<PngReader*>(reader);
    auto* out = static_cast<std::byte*>(destination);
    while (count > 0) {
      while (self.current_.empty()) {
        if (self.rest_.empty()) return SPNG_IO_EOF;
        const Chunk chunk = Chunk::First(self.rest_);
        self.rest_ = self.rest_.subspan(chunk.bytes.size());
        if (!chunk.IsAncillary()) self.current_ = chunk.bytes;
      }
      const size_t part = std::min(count, self.current_.size());
      out = std::copy_n(self.current_.data(), part, out);
      self.current_ = self.current_.subspan(part);
      count -= part;
    }
    return 0;
  }

  static void Check(int status) {
    if (status == SPNG_OK || status == SPNG_EOI) return;
    if (status == SPNG_IO_EOF) ThrowTruncated(kName);
    if (status == SPNG_EMEM) throw std::bad_alloc();
    ThrowCorrupt(kName, spng_strerror(status));
  }

  bool IsInterlaced() const { return header_.interlace_method != SPNG_INTERLACE_NONE; }

  Palette ReadPalette() {
    spng_plte stored{};
    const int status = spng_get_plte(png_.get(), &stored);
    if (status == SPNG_ECHUNKAVAIL) ThrowCorrupt(kName, "its palette is missing");
    Check(status);
    Palette palette{};
    for (uint32_t i = 0; i < stored.n_entries; ++i) {
      palette[i] = {stored.entries[i].red, stored.entries[i].green, stored.entries[i].blue};
    }
    return palette;
  }

  template <typename Visit>
  void ForEachRow(Visit visit) {
    // No row of an interlaced image is whole before the last passes.
    std::vector<uint8_t> rows(row_bytes_ * (IsInterlaced() ? header_.height : 1));
    if (IsInterlaced()) {
      Check(spng_decode_image(png_.get(), rows.data(), rows.size(), SPNG_FMT_PNG, 0));
      for (int y = 0; y < stored_.size.height; ++y) visit(y, &rows[y * row_bytes_]);
      return;
    }
    Check(spng_decode_image(png_.get(), nullptr, 0, SPNG_FMT_PNG, SPNG_DECODE_PROGRESSIVE));
    for (int y = 0; y < stored_.size.height; ++y) {
      Check(spng_decode_row(png_.get(), rows.data(), rows.size()));
      visit(y, rows.data());
    }
  }

  Owned<spng_ctx, spng_ctx_free> png_{spng_ctx_new(0)};
  Bytes chunks_;
  Bytes current_;  // What libspng has yet to read of one chunk.
  Bytes rest_;     // The chunks after it.
  spng_ihdr header_{};
  PixelLayout layout_;
  size_t row_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Reader> OpenPng(Bytes data, const Limits& limits) {
  return std::make_unique<PngReader>(data, limits);
}

}  // namespace fovea::image
