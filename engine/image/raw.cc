// Pixels that the caller has already decoded.

#include <fmt/core.h>

#include <algorithm>

#include "fovea/core/error.h"
#include "fovea/image/reader.h"

namespace fovea::image {
namespace {

PixelLayout LayoutOf(PixelFormat format) {
  switch (format) {
    case PixelFormat::kGray8:
      return {};
    case PixelFormat::kRgb8:
      return {Sample::kUint8, Colour::kRgb, 3};
    case PixelFormat::kBgr8:
      return {Sample::kUint8, Colour::kBgr, 3};
    case PixelFormat::kRgba8:
      return {Sample::kUint8, Colour::kRgb, 4, true};
    case PixelFormat::kBgra8:
      return {Sample::kUint8, Colour::kBgr, 4, true};
    case PixelFormat::kGray16:
      return {Sample::kUint16};
    case PixelFormat::kGrayFloat32:
      return {Sample::kFloat32};
  }
  throw Error(Reason::kInvalidImage,
              fmt::format("the raw pixel format {} is unknown; choose one of PixelFormat",
                          static_cast<int>(format)));
}

class RawReader final : public Reader {
 public:
  RawReader(Bytes data, const RawLayout& raw, const Limits& limits)
      : data_(data), layout_(LayoutOf(raw.format)) {
    stored_ = {CheckedSize(raw.width, raw.height, limits), layout_.depth()};
    stored_.has_floats = layout_.sample == Sample::kFloat32;
    const uint64_t row_bytes = raw.width * layout_.pixel_bytes();
    stride_bytes_ = raw.stride_bytes == 0 ? row_bytes : raw.stride_bytes;
    if (stride_bytes_ < row_bytes) {
      throw Error(Reason::kInvalidImage,
                  fmt::format("the stride of {} bytes is less than a row of {} pixels, which takes "
                              "{}; give the stride in bytes, or 0 if rows have no padding",
                              stride_bytes_, raw.width, row_bytes));
    }
    // The last row may lack its padding. Bytes beyond it mean that the layout is wrong.
    uint64_t padded_bytes = 0;
    const bool overflows = __builtin_mul_overflow(stride_bytes_, raw.height, &padded_bytes);
    if (overflows || data.size() > padded_bytes ||
        data.size() < padded_bytes - (stride_bytes_ - row_bytes)) {
      throw Error(
          Reason::kInvalidImage,
          fmt::format("{} bytes of raw pixels do not fit {} rows with a stride of {} bytes; "
                      "check the size, the stride and the pixel format",
                      data.size(), raw.height, stride_bytes_));
    }
  }

  void Read(Canvas& canvas) override {
    // Rows without padding go in runs, since the checkpoint between two copies stalls them.
    constexpr int kRunPixels = 1 << 18;
    const auto [width, height] = stored_.size;
    const bool padded = stride_bytes_ != width * layout_.pixel_bytes();
    const int run = padded ? 1 : std::max(1, kRunPixels / width);
    for (int y = 0; y < height; y += run) {
      canvas.Put(0, y, width * std::min(run, height - y), &data_[y * stride_bytes_], layout_);
    }
  }

 private:
  Bytes data_;
  PixelLayout layout_;
  uint64_t stride_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Reader> OpenRaw(Bytes data, const RawLayout& layout, const Limits& limits) {
  return std::make_unique<RawReader>(data, layout, limits);
}

}  // namespace fovea::image
