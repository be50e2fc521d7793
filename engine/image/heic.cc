// HEIC through libheif: the primary image. Its orientation is the container's; the standard says
// that the one in its EXIF block only repeats it.

#include <fmt/core.h>
#include <libheif/heif.h>

#include <algorithm>
#include <limits>
#include <vector>

#include "fovea/image/heif_transform.h"
#include "fovea/image/reader.h"

namespace fovea::image {
namespace {

constexpr std::string_view kName = "HEIC";

void Check(const heif_error& error) {
  if (error.code == heif_error_Ok) return;
  if (error.subcode == heif_suberror_End_of_data) ThrowTruncated(kName);
  if (error.code == heif_error_Unsupported_feature ||
      error.code == heif_error_Unsupported_filetype) {
    ThrowUnsupported(fmt::format("this kind of HEIF ({})", error.message));
  }
  ThrowCorrupt(kName, error.message);
}

class HeicReader final : public Reader {
 public:
  HeicReader(Bytes data, const Limits& limits) {
    heif_context_set_max_decoding_threads(context_.get(), 0);  // Images are what run in parallel.
    // Our own limit gives the clearer message.
    heif_context_set_maximum_image_size_limit(context_.get(), std::numeric_limits<int>::max());
    Check(heif_context_read_from_memory_without_copy(context_.get(), data.data(), data.size(),
                                                     nullptr));
    heif_item_id id = 0;
    Check(heif_context_get_primary_image_ID(context_.get(), &id));
    heif_image_handle* handle = nullptr;
    Check(heif_context_get_image_handle(context_.get(), id, &handle));
    handle_.reset(handle);

    const Size coded = CheckedSize(heif_image_handle_get_ispe_width(handle),
                                   heif_image_handle_get_ispe_height(handle), limits);
    // A grid states its size a second time, and must not take more than was admitted.
    heif_context_set_maximum_image_size_limit(
        context_.get(), static_cast<int>(std::min<int64_t>(
                            int64_t{2} * std::max({coded.width, coded.height, 512}), 1 << 30)));
    transform_ = ReadHeifTransform(data, id, coded);
    layout_ = {
        heif_image_handle_get_luma_bits_per_pixel(handle) > 8 ? Sample::kUint16 : Sample::kUint8,
        Colour::kRgb, 3};
    // The decoder's planes, libheif's copy of them, and its two steps to interleaved colour.
    constexpr size_t kDecoderBytes = 4 << 20;
    stored_ = {transform_.size, layout_.depth(), transform_.exif_orientation,
               kDecoderBytes + 2 * data.size() + 4 * coded.pixels() * layout_.pixel_bytes()};
  }

  void Read(Canvas& canvas) override {
    const bool is_deep = layout_.sample == Sample::kUint16;
    const Owned<heif_image, heif_image_release> image(
        DecodeAs(is_deep ? heif_chroma_interleaved_RRGGBB_LE : heif_chroma_interleaved_RGB));
    constexpr heif_channel kChannel = heif_channel_interleaved;
    int stride_bytes = 0;
    const uint8_t* plane = heif_image_get_plane_readonly(image.get(), kChannel, &stride_bytes);
    const Size size = transform_.size;
    const int bits = heif_image_get_bits_per_pixel_range(image.get(), kChannel);
    if (plane == nullptr || (bits > 8) != is_deep || bits > 16 ||
        heif_image_get_width(image.get(), kChannel) < transform_.left + size.width ||
        heif_image_get_height(image.get(), kChannel) < transform_.top + size.height) {
      ThrowCorrupt(kName, "its pixels are not of the size or depth that its header gives");
    }

    std::vector<uint16_t> scaled(is_deep ? size_t{3} * size.width : 0);
    for (int y = 0; y < size.height; ++y) {
      const void* row = plane + static_cast<size_t>(transform_.top + y) * stride_bytes +
                        transform_.left * layout_.pixel_bytes();
      for (size_t i = 0; i < scaled.size(); ++i) {
        const uint32_t white = (1U << bits) - 1;
        scaled[i] = (Load<uint16_t>(row, i) * 65535U + white / 2) / white;
      }
      canvas.PutRow(y, is_deep ? scaled.data() : row, layout_);
    }
  }

 private:
  heif_image* DecodeAs(heif_chroma chroma) const {
    const Owned<heif_decoding_options, heif_decoding_options_free> options(
        heif_decoding_options_alloc());
    options->ignore_transformations = 1;
    heif_image* image = nullptr;
    Check(heif_decode_image(handle_.get(), &image, heif_colorspace_RGB, chroma, options.get()));
    return image;
  }

  // Without heif_init, which would have a bundle load plugins made for the machine's own libheif.
  Owned<heif_context, heif_context_free> context_{heif_context_alloc()};
  Owned<heif_image_handle, heif_image_handle_release> handle_;
  HeifTransform transform_;
  PixelLayout layout_;
};

}  // namespace

std::unique_ptr<Reader> OpenHeic(Bytes data, const Limits& limits) {
  return std::make_unique<HeicReader>(data, limits);
}

}  // namespace fovea::image
