// with_engine IMAGE: prints how many SIFT features an image has, with no server.

#include <fstream>
#include <iostream>
#include <iterator>
#include <span>
#include <vector>

#include "fovea/extract/extractor.h"
#include "fovea/image/decode.h"

int main(int argc, char** argv) try {
  if (argc != 2) return 2;
  std::ifstream file(argv[1], std::ios::binary);
  const std::vector<char> bytes(std::istreambuf_iterator<char>(file), {});
  const fovea::image::Decoded decoded =
      fovea::image::Decode({std::as_bytes(std::span(bytes))}, {}, {}, fovea::AllocateOnHeap);

  namespace opencl = fovea::opencl;
  const opencl::Device device(opencl::ChooseDevices(opencl::ListDevices(), "auto").front());
  fovea::Extractor extractor(device);
  const fovea::Features features =
      extractor.Extract({.image = decoded.image.view()}, {.algorithm = fovea::SiftOptions{}});
  std::cout << features.size() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
