#include "fovea/fast/pyramid.h"

#include <algorithm>

#include "fovea/kernels/common/types.h"

namespace fovea::fast {
namespace {

size_t SourceOf(size_t plane, size_t last_from_image) {
  return plane <= last_from_image ? 0 : plane - 1;
}

// As fast_resize reads them.
std::vector<cl_int2> Taps(const std::vector<Size>& sizes, size_t last_from_image,
                          Pyramid::Positions positions) {
  std::vector<cl_int2> taps(kernels::kMaxGroups + 1);
  const auto add_axis = [&](int size, int old_size) {
    for (const int64_t at : positions(size, old_size))
      taps.push_back({{static_cast<int>(at >> 8), static_cast<int>(at & 255)}});
  };
  for (size_t plane = 1; plane < sizes.size(); ++plane) {
    const Size source = sizes[SourceOf(plane, last_from_image)];
    taps[plane] = {{static_cast<int>(taps.size())}};
    add_axis(sizes[plane].width, source.width);
    add_axis(sizes[plane].height, source.height);
  }
  return taps;
}

size_t PixelBytes(const std::vector<Size>& sizes) {
  size_t bytes = kImageSlackBytes;
  for (size_t plane = 1; plane < sizes.size(); ++plane) bytes += sizes[plane].pixels();
  return bytes;
}

}  // namespace

Pyramid::Pyramid(opencl::Lane& lane, const cl::Program& program, Positions positions)
    : lane_(lane), resize_(program, "fast_resize"), positions_(positions) {}

size_t Pyramid::DeviceBytes(const std::vector<Size>& sizes) {
  size_t bytes = PixelBytes(sizes);
  for (const Size size : sizes) bytes += (size_t{1} * size.width + size.height) * sizeof(cl_int2);
  return bytes;
}

void Pyramid::Build(const Batch& batch, std::vector<std::vector<Size>> sizes,
                    size_t last_from_image) {
  if (sizes != laid_out_.first || last_from_image != laid_out_.second) {
    std::vector<std::vector<cl_int2>> taps;
    size_t most_bytes = 0;
    for (const std::vector<Size>& own : sizes) {
      taps.push_back(Taps(own, last_from_image, positions_));
      most_bytes = std::max(most_bytes, PixelBytes(own));
    }
    planes_.LayOut(sizes, 1);
    taps_.Set(taps);
    pixels_.Reserve(batch.all(), most_bytes);
    laid_out_ = {std::move(sizes), last_from_image};
  }
  for (size_t plane = 1; plane < planes_.count(); ++plane) {
    lane_.LaunchOn(batch.all(), resize_, planes_.GridOf(plane), batch.pixels, pixels_, planes_,
                   taps_, static_cast<int>(SourceOf(plane, last_from_image)),
                   static_cast<int>(plane));
  }
}

}  // namespace fovea::fast
