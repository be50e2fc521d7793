#include "fovea/pipeline/jpeg_self_test.h"

#include <algorithm>
#include <cmath>
#include <cstdio>  // jpeglib.h needs FILE.
#include <cstdlib>
#include <vector>

#include <jpeglib.h>

#include "fovea/image/decode.h"

namespace fovea::server {
namespace {

// Enough for several tiles of the scan, with blocks that overhang both sides.
constexpr Size kSize = {157, 123};

std::vector<std::byte> EncodeRipples() {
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
  jpeg_start_compress(&jpeg, TRUE);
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

}  // namespace

void SelfTestJpeg(Extractor& extractor) {
  const std::vector<std::byte> file = EncodeRipples();
  const image::Decoded decoded = image::Decode({file}, {}, {}, AllocateOnHeap);
  const Features expected = extractor.Extract({decoded.image.view()}, {});
  const auto staged = std::get<image::Staged>(image::Stage({file}, {}, {}, AllocateOnHeap));
  const ExtractResult result = extractor.ExtractEach(std::array{staged.input()}, {}).front();
  if (const auto* error = std::get_if<Error>(&result)) throw *error;
  const auto* features = std::get_if<Features>(&result);
  if (!features || features->size() == 0 ||
      !std::ranges::equal(std::as_bytes(features->keypoints), std::as_bytes(expected.keypoints)) ||
      !std::ranges::equal(features->descriptors, expected.descriptors)) {
    throw Error(Reason::kDeviceFault,
                "the device gives wrong results: it did not decode the self-test's JPEG as "
                "libjpeg-turbo does; start the server with --jpeg-decoder host");
  }
}

}  // namespace fovea::server
