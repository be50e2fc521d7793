#include "fovea/image_testing/files.h"

#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include <jpeglib.h>
#include <zlib.h>

namespace fovea::image {
namespace {

const Bytef* ZlibBytes(std::string_view text) {
  return reinterpret_cast<const Bytef*>(text.data());
}

template <typename T>
std::vector<T> PixelsOf(const GreyImage& image, GreyDepth depth) {
  if (image.depth != depth) throw std::logic_error("the image is of the other depth");
  const auto* first = reinterpret_cast<const T*>(image.pixels.get());
  return {first, first + image.size.pixels()};
}

}  // namespace

std::string LittleEndian(uint32_t value, int count) {
  std::string bytes;
  for (int i = 0; i < count; ++i) bytes += static_cast<char>(value >> (8 * i));
  return bytes;
}

std::string BigEndian(uint32_t value, int count) {
  const std::string bytes = LittleEndian(value, count);
  return {bytes.rbegin(), bytes.rend()};
}

std::string Exif(int orientation, bool big_endian) {
  const auto n = big_endian ? BigEndian : LittleEndian;
  const std::string make = n(0x010F, 2) + n(2, 2) + n(4, 4) + "Cam" + '\0';
  const std::string turn = n(0x0112, 2) + n(3, 2) + n(1, 4) + n(orientation, 2) + n(0, 2);
  return (big_endian ? "MM" : "II") + n(42, 2) + n(8, 4) + n(2, 2) + make + turn + n(0, 4);
}

std::string Jpeg(const testing::TestImage& image, const JpegStyle& style) {
  jpeg_error_mgr errors{};
  jpeg_compress_struct jpeg{};
  jpeg.err = jpeg_std_error(&errors);
  errors.emit_message = [](j_common_ptr, int) {};  // It cautions against 16-bit quantisers.
  jpeg_create_compress(&jpeg);
  unsigned char* buffer = nullptr;
  size_t size = 0;
  jpeg_mem_dest(&jpeg, &buffer, &size);
  jpeg.image_width = image.size.width;
  jpeg.image_height = image.size.height;
  const int components = jpeg.input_components = static_cast<int>(style.sampling.size());
  jpeg.in_color_space = components == 1 ? JCS_GRAYSCALE : style.rgb ? JCS_RGB : JCS_YCbCr;
  jpeg_set_defaults(&jpeg);
  jpeg_set_colorspace(&jpeg, jpeg.in_color_space);
  jpeg_set_quality(&jpeg, style.quality, /*force_baseline=*/FALSE);
  for (int c = 0; c < components; ++c) {
    jpeg.comp_info[c].h_samp_factor = style.sampling[c].width;
    jpeg.comp_info[c].v_samp_factor = style.sampling[c].height;
  }
  jpeg.optimize_coding = style.optimised ? TRUE : FALSE;
  jpeg.arith_code = style.arithmetic ? TRUE : FALSE;
  jpeg.restart_interval = style.restart_interval;
  if (style.progressive) jpeg_simple_progression(&jpeg);
  jpeg_start_compress(&jpeg, TRUE);
  for (int y = 0; y < image.size.height; ++y) {
    Levels samples;
    for (int x = 0; x < image.size.width; ++x) {
      samples.push_back(image.at(x, y));
      for (int c = 1; c < components; ++c)
        samples.push_back(96 + image.at((x + 11 * c) % image.size.width, y) / 4);
    }
    JSAMPROW row = samples.data();
    jpeg_write_scanlines(&jpeg, &row, 1);
  }
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
  std::string file(reinterpret_cast<const char*>(buffer), size);
  std::free(buffer);
  return file;
}

std::string WithExif(std::string jpeg, const std::string& exif) {
  using namespace std::string_literals;
  return jpeg.insert(2, "\xFF\xE1" + BigEndian(exif.size() + 8, 2) + "Exif\0\0"s + exif);
}

std::string PngChunk(std::string_view type, std::string_view content) {
  const std::string body = std::string(type).append(content);
  return BigEndian(content.size(), 4) + body + BigEndian(crc32(0, ZlibBytes(body), body.size()), 4);
}

std::string Png(Size size, int bit_depth, int colour_type, std::string_view rows,
                std::string_view before, std::string_view after) {
  std::string filtered;
  const size_t row_bytes = rows.size() / size.height;
  for (size_t at = 0; at < rows.size(); at += row_bytes) {
    filtered.append(1, '\0').append(rows.substr(at, row_bytes));
  }
  uLongf length = compressBound(filtered.size());
  std::string packed(length, '\0');
  compress(reinterpret_cast<Bytef*>(packed.data()), &length, ZlibBytes(filtered), filtered.size());
  packed.resize(length);
  const std::string header = BigEndian(size.width, 4) + BigEndian(size.height, 4) +
                             BigEndian(bit_depth, 1) + BigEndian(colour_type, 1) + BigEndian(0, 3);
  return "\x89PNG\r\n\x1A\n" + PngChunk("IHDR", header).append(before) +
         PngChunk("IDAT", packed).append(after) + PngChunk("IEND", "");
}

std::string Png(const testing::TestImage& image, std::string_view before, std::string_view after) {
  return Png(image.size, 8, 0, std::string(image.pixels.begin(), image.pixels.end()), before,
             after);
}

Levels LevelsOf(const GreyImage& image) { return PixelsOf<uint8_t>(image, GreyDepth::kUint8); }

std::vector<float> DeepLevelsOf(const GreyImage& image) {
  return PixelsOf<float>(image, GreyDepth::kFloat32);
}

::testing::AssertionResult IsRefused(const Source& source, Reason reason, std::string_view words,
                                     Limits limits) {
  try {
    DecodeOnHeap(source, {}, limits);
  } catch (const Error& error) {
    const bool as_expected =
        error.reason() == reason && std::string_view(error.what()).find(words) != std::string::npos;
    return ::testing::AssertionResult(as_expected)
           << "reason " << static_cast<int>(error.reason()) << ": " << error.what();
  }
  return ::testing::AssertionFailure() << "it was decoded";
}

}  // namespace fovea::image
