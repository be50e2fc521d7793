#include "fovea/picture/encode.h"

#include <spng.h>

#include <array>
#include <cstdio>  // jpeglib.h needs FILE.
#include <memory>
#include <new>
#include <span>
#include <stdexcept>

#include <jpeglib.h>

namespace fovea::picture {
namespace {

// zlib's default takes several times as long on a photograph, for a few percent.
constexpr int kPngEffort = 2;
constexpr int kJpegQuality = 85;

void CheckPng(int status) {
  if (status == SPNG_OK) return;
  throw std::runtime_error(std::string("cannot encode the PNG: ") + spng_strerror(status));
}

[[noreturn]] void FailJpeg(j_common_ptr jpeg) {
  std::array<char, JMSG_LENGTH_MAX> message{};
  jpeg->err->format_message(jpeg, message.data());
  throw std::runtime_error(std::string("cannot encode the JPEG: ") + message.data());
}

// Gathers a compressor's output in a string.
class JpegOutput : public jpeg_destination_mgr {
 public:
  JpegOutput() : jpeg_destination_mgr{} {
    init_destination = [](j_compress_ptr jpeg) { Of(jpeg).Grow(); };
    empty_output_buffer = [](j_compress_ptr jpeg) -> boolean {
      Of(jpeg).Grow();
      return TRUE;
    };
    term_destination = [](j_compress_ptr /*jpeg*/) {};
  }

  std::string Bytes() const { return bytes_.substr(0, bytes_.size() - free_in_buffer); }

 private:
  static JpegOutput& Of(j_compress_ptr jpeg) { return *static_cast<JpegOutput*>(jpeg->dest); }

  void Grow() {
    free_in_buffer = size_t{64} << 10;
    bytes_.append(free_in_buffer, '\0');
    next_output_byte = reinterpret_cast<JOCTET*>(&bytes_[bytes_.size() - free_in_buffer]);
  }

  std::string bytes_;
};

}  // namespace

std::string EncodePng(const image::ColourImage& picture) {
  const std::unique_ptr<spng_ctx, void (*)(spng_ctx*)> png(spng_ctx_new(SPNG_CTX_ENCODER),
                                                           spng_ctx_free);
  if (!png) throw std::bad_alloc();
  std::string file;
  const auto append = [](spng_ctx* /*png*/, void* target, void* bytes, size_t count) {
    static_cast<std::string*>(target)->append(static_cast<const char*>(bytes), count);
    return 0;
  };
  spng_ihdr header = {.width = static_cast<uint32_t>(picture.size.width),
                      .height = static_cast<uint32_t>(picture.size.height),
                      .bit_depth = 8,
                      .color_type = SPNG_COLOR_TYPE_TRUECOLOR};
  CheckPng(spng_set_png_stream(png.get(), append, &file));
  CheckPng(spng_set_ihdr(png.get(), &header));
  CheckPng(spng_set_option(png.get(), SPNG_IMG_COMPRESSION_LEVEL, kPngEffort));
  CheckPng(spng_set_option(png.get(), SPNG_FILTER_CHOICE, SPNG_FILTER_CHOICE_PAETH));
  CheckPng(spng_encode_image(png.get(), picture.pixels.data(),
                             std::span(picture.pixels).size_bytes(), SPNG_FMT_PNG,
                             SPNG_ENCODE_FINALIZE));
  return file;
}

std::string EncodeJpeg(const image::ColourImage& picture) {
  jpeg_error_mgr errors{};
  JpegOutput output;
  jpeg_compress_struct jpeg{};
  const std::unique_ptr<jpeg_compress_struct, void (*)(j_compress_ptr)> destroy(
      &jpeg, jpeg_destroy_compress);
  jpeg.err = jpeg_std_error(&errors);
  errors.error_exit = FailJpeg;
  jpeg_create_compress(&jpeg);
  jpeg.dest = &output;
  jpeg.image_width = picture.size.width;
  jpeg.image_height = picture.size.height;
  jpeg.input_components = 3;
  jpeg.in_color_space = JCS_RGB;
  jpeg_set_defaults(&jpeg);
  jpeg_set_quality(&jpeg, kJpegQuality, TRUE);
  jpeg.optimize_coding = TRUE;
  jpeg.comp_info[0].h_samp_factor = 1;  // Thin lines need all of their chroma.
  jpeg.comp_info[0].v_samp_factor = 1;
  jpeg_start_compress(&jpeg, TRUE);
  for (int y = 0; y < picture.size.height; ++y) {
    auto* row = const_cast<JSAMPROW>(picture.at(0, y).data());  // It is only read.
    jpeg_write_scanlines(&jpeg, &row, 1);
  }
  jpeg_finish_compress(&jpeg);
  return output.Bytes();
}

}  // namespace fovea::picture
