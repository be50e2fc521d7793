// Decodes the image file on standard input, for comparison with other decoders. Prints a line of
// the width, the height and NumPy's name for the type, and then the grey pixels, or with
// --colour the RGB ones. With --cancel, its first checkpoint throws.

#include <fmt/core.h>

#include <cstdio>
#include <functional>
#include <iostream>
#include <sstream>
#include <string_view>

#include "fovea/core/error.h"
#include "fovea/image/colour.h"
#include "fovea/image/decode.h"

int main(int argc, char** argv) try {
  std::ios::sync_with_stdio(false);
  std::ostringstream file;
  file << std::cin.rdbuf();
  const auto bytes = std::as_bytes(std::span(file.view()));
  const std::string_view flag = argc > 1 ? argv[1] : "";
  if (flag == "--colour") {
    const auto [size, pixels] = fovea::image::DecodeColour({bytes});
    fmt::print("{} {} 3u1\n", size.width, size.height);
    return std::fwrite(pixels.data(), std::span(pixels).size_bytes(), 1, stdout) == 1 ? 0 : 1;
  }
  const std::function<void()> cancel = [] {
    throw fovea::Error(fovea::Reason::kCancelled, "cancelled");
  };
  const fovea::image::Limits limits = {.checkpoint = flag == "--cancel" ? &cancel : nullptr};
  const fovea::GreyImage image =
      fovea::image::Decode({bytes}, {}, limits, fovea::AllocateOnHeap).image;
  fmt::print("{} {} {}\n", image.size.width, image.size.height,
             image.depth == fovea::GreyDepth::kUint8 ? "uint8" : "float32");
  return std::fwrite(image.pixels.get(), image.view().bytes(), 1, stdout) == 1 ? 0 : 1;
} catch (const fovea::Error& error) {
  std::cerr << error.what();
  return error.reason() == fovea::Reason::kUnsupportedFormat ? 3 : 4;
}
