// Netpbm's bitmaps, greymaps and pixmaps: P1 to P3 in decimal, and P4 to P6 in binary.

#include <fmt/core.h>

#include <cctype>
#include <charconv>
#include <cmath>
#include <limits>
#include <vector>

#include "fovea/image/reader.h"

namespace fovea::image {
namespace {

constexpr std::string_view kName = "PNM";

class PnmReader final : public Reader {
 public:
  PnmReader(Bytes data, const Limits& limits) : rest_(AsText(data).substr(2)) {
    const char kind = AsText(data)[1];
    is_binary_ = kind >= '4';
    is_bitmap_ = kind == '1' || kind == '4';
    const uint32_t width = NextNumber();
    stored_.size = CheckedSize(width, NextNumber(), limits);
    white_ = is_bitmap_ ? 1 : NextNumber();
    if (white_ == 0 || white_ > 65535) {
      ThrowCorrupt(kName, fmt::format("its white is {}, which is not from 1 to 65535", white_));
    }
    if (kind == '3' || kind == '6') layout_ = {Sample::kUint8, Colour::kRgb, 3};
    if (white_ > 255) layout_.sample = Sample::kUint16;
    stored_.depth = layout_.depth();
    stored_.work_bytes = width * layout_.pixel_bytes();

    SkipComment();
    Skip(1);  // Exactly one space ends the header.
    row_bytes_ = is_bitmap_ ? (size_t{width} + 7) / 8 : width * layout_.pixel_bytes();
    const size_t least_row_bytes = is_binary_ ? row_bytes_ : size_t{width} * layout_.channels;
    if (rest_.size() < least_row_bytes * stored_.size.height) ThrowTruncated(kName);
  }

  void Read(Canvas& canvas) override {
    if (is_binary_ && (is_bitmap_ || white_ == 255)) {
      ReadInPlace(canvas);
    } else if (layout_.sample == Sample::kUint8) {
      ReadScaled<uint8_t>(canvas);
    } else {
      ReadScaled<uint16_t>(canvas);
    }
  }

 private:
  void ReadInPlace(Canvas& canvas) const {
    constexpr Palette kInk = {{{255, 255, 255}, {0, 0, 0}}};
    for (int y = 0; y < stored_.size.height; ++y) {
      const auto* row = reinterpret_cast<const uint8_t*>(&rest_[y * row_bytes_]);
      if (is_bitmap_) {
        canvas.PutIndexedRow(y, row, 1, kInk);
      } else {
        canvas.PutRow(y, row, layout_);
      }
    }
  }

  template <typename T>
  void ReadScaled(Canvas& canvas) {
    std::vector<T> row(static_cast<size_t>(stored_.size.width) * layout_.channels);
    for (int y = 0; y < stored_.size.height; ++y) {
      for (T& sample : row) {
        const uint32_t level = NextSample();
        if (level > white_) {
          ThrowCorrupt(kName, fmt::format("it has a level of {}, but white is {}", level, white_));
        }
        const double brightness = is_bitmap_ ? 1.0 - level : 1.0 * level / white_;
        sample = std::lrint(brightness * std::numeric_limits<T>::max());
      }
      canvas.PutRow(y, row.data(), layout_);
    }
  }

  uint32_t NextSample() {
    if (!is_binary_) return is_bitmap_ ? NextNumber(/*max_digits=*/1) : NextNumber();
    const size_t count = layout_.sample_bytes();
    const uint32_t level = NumberAt(std::as_bytes(std::span(rest_)), 0, count, std::endian::big);
    Skip(count);
    return level;
  }

  uint32_t NextNumber(size_t max_digits = std::string_view::npos) {
    for (SkipComment(); rest_.empty() || std::isspace(rest_.front() & 0xFF) != 0; SkipComment()) {
      Skip(1);
    }
    const std::string_view text = rest_.substr(0, max_digits);
    uint32_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc{}) ThrowCorrupt(kName, "a number is missing or far too large");
    Skip(end - text.data());
    return value;
  }

  void SkipComment() {
    if (rest_.starts_with('#')) Skip(rest_.find_first_of("\r\n"));
  }

  void Skip(size_t count) {
    if (count > rest_.size()) ThrowTruncated(kName);
    rest_.remove_prefix(count);
  }

  std::string_view rest_;
  bool is_binary_ = false;
  bool is_bitmap_ = false;
  uint32_t white_ = 0;
  PixelLayout layout_;
  size_t row_bytes_ = 0;  // If binary.
};

}  // namespace

std::unique_ptr<Reader> OpenPnm(Bytes data, const Limits& limits) {
  return std::make_unique<PnmReader>(data, limits);
}

}  // namespace fovea::image
