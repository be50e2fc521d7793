#include "fovea/jpeg/self_test.h"

#include <fmt/core.h>

#include <cmath>
#include <cstdio>  // jpeglib.h needs FILE.
#include <cstdlib>
#include <cstring>
#include <vector>

#include <jpeglib.h>

#include "fovea/image/decode.h"
#include "fovea/jpeg/decoder.h"

namespace fovea {
namespace {

// Enough for several tiles of the scan, with blocks that overhang both sides.
constexpr Size kSize = {157, 123};

// The unusual kind has full chroma and restart markers, and is turned by its EXIF block.
std::vector<std::byte> EncodeRipples(bool unusual) {
  constexpr std::string_view kTurned = {
      "Exif\0\0II*\0\10\0\0\0\1\0\22\1\3\0\1\0\0\0\6\0\0\0\0\0\0\0", 32};
  jpeg_error_mgr errors{};
  jpeg_compress_struct jpeg{};
  jpeg.err = jpeg_std_error(&errors);
  jpeg_create_compress(&jpeg);
  unsigned char* bytes = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&jpeg, &bytes, &size);
  jpeg.image_width = kSize.width;
  jpeg.image_height = kSize.height;
  jpeg.input_components = 3;
  jpeg.in_color_space = JCS_RGB;
  jpeg_set_defaults(&jpeg);
  if (unusual) {
    jpeg.comp_info->h_samp_factor = jpeg.comp_info->v_samp_factor = 1;
    jpeg.restart_in_rows = 3;
  }
  jpeg_start_compress(&jpeg, TRUE);
  if (unusual) {
    jpeg_write_marker(&jpeg, JPEG_APP0 + 1, reinterpret_cast<const JOCTET*>(kTurned.data()),
                      kTurned.size());
  }
  for (int y = 0; y < kSize.height; ++y) {
    std::vector<JSAMPLE> samples;
    for (int x = 0; x < kSize.width; ++x) {
      const double level =
          128 + 100 * std::sin(x * (x + 99) / 700.0) * std::sin(y * (y + 99) / 600.0);
      for (const int tint : {x / 8, 0, -y / 8})
        samples.push_back(static_cast<JSAMPLE>(level + tint));
    }
    JSAMPROW row = samples.data();
    jpeg_write_scanlines(&jpeg, &row, 1);
  }
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
  const auto written = std::as_bytes(std::span(bytes, size));
  std::vector<std::byte> file(written.begin(), written.end());
  std::free(bytes);
  return file;
}

opencl::Fault Check(const opencl::Device& device) {
  std::vector<image::Staged> staged;
  std::vector<image::Decoded> right;
  std::vector<JpegDecoder::Item> items;
  size_t bytes = 0;
  for (const bool unusual : {false, true}) {
    const std::vector<std::byte> file = EncodeRipples(unusual);
    for (const uint32_t factor : {1, 2, 4, 8}) {
      const uint32_t max_size = kSize.width / factor;
      right.push_back(image::Decode({file}, {}, {}, AllocateOnHeap, max_size));
      staged.push_back(
          std::get<image::Staged>(image::Stage({file}, {}, {}, AllocateOnHeap, max_size)));
      items.push_back({staged.back().jpeg, bytes});
      bytes += opencl::RoundUp(staged.back().size.pixels(), 8);
    }
  }

  std::vector<std::byte> pixels(bytes);
  opencl::Lane lane(device, /*profiling=*/false);
  opencl::Buffer buffer(lane);
  JpegDecoder decoder(lane);
  try {
    buffer.Reserve(bytes);
    decoder.Decode(items, buffer);
    decoder.RequestVerdicts();
    lane.Download(buffer, pixels.data(), bytes);
  } catch (...) {
    lane.Abandon();  // Commands may still be using the host's memory.
    throw;
  }
  for (size_t i = 0; i < items.size(); ++i) {
    if (const auto decline = decoder.VerdictOf(i))
      return fmt::format("it declined a sound file as {}", NameOf(*decline));
    if (std::memcmp(&pixels[items[i].pixels_offset], right[i].image.pixels.get(),
                    staged[i].size.pixels()) != 0) {
      return "its pixels are not libjpeg-turbo's";
    }
  }
  return std::nullopt;
}

}  // namespace

opencl::SelfTest JpegSelfTest() { return {"jpeg", Check}; }

void WarmUpJpegDecoder(const opencl::Device& device) {
  try {
    if (Passes(device, device.tuning(), JpegSelfTest())) Check(device);
  } catch (const cl::Error& error) {
    throw opencl::Translate(error, device.info().name);
  }
}

}  // namespace fovea
