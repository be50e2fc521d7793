#include "fovea/fast/pyramid.h"

#include <algorithm>

#include "fovea/kernels/common/types.h"

namespace fovea::fast {
namespace {

size_t SourceOf(size_t plane, size_t last_from_image) {
  return plane <= last_from_image ? 0 : plane - 1;
}

// As fast_resize reads them.
std::vector<int64_t> Axes(const std::vector<Size>& sizes, size_t last_from_image,
                          Pyramid::AxisTable axis_table) {
  // A batch may have more planes than this image.
  std::vector<int64_t> axes(size_t{2} * (kernels::kMaxGroups + 1));
  const auto add = [&](size_t axis, const std::vector<int64_t>& table) {
    axes[axis] = std::ssize(axes);
    axes.insert(axes.end(), table.begin(), table.end());
  };
  for (size_t plane = 1; plane < sizes.size(); ++plane) {
    const Size source = sizes[SourceOf(plane, last_from_image)];
    add(2 * plane, axis_table(sizes[plane].width, source.width));
    add(2 * plane + 1, axis_table(sizes[plane].height, source.height));
  }
  return axes;
}

size_t PixelBytes(const std::vector<Size>& sizes) {
  size_t bytes = kImageSlackBytes;
  for (size_t plane = 1; plane < sizes.size(); ++plane) bytes += sizes[plane].pixels();
  return bytes;
}

}  // namespace

Pyramid::Pyramid(opencl::Lane& lane, const cl::Program& program, AxisTable axis_table)
    : lane_(lane), resize_(program, "fast_resize"), axis_table_(axis_table) {}

size_t Pyramid::DeviceBytes(const std::vector<Size>& sizes) {
  size_t bytes = PixelBytes(sizes);
  for (const Size size : sizes) bytes += (size_t{1} * size.width + size.height) * sizeof(int64_t);
  return bytes;
}

void Pyramid::Build(const Batch& batch, std::vector<std::vector<Size>> sizes,
                    size_t last_from_image) {
  if (sizes != laid_out_.first || last_from_image != laid_out_.second) {
    std::vector<std::vector<int64_t>> axes;
    size_t most_bytes = 0;
    for (const std::vector<Size>& own : sizes) {
      axes.push_back(Axes(own, last_from_image, axis_table_));
      most_bytes = std::max(most_bytes, PixelBytes(own));
    }
    planes_.LayOut(sizes, 1);
    axes_.Set(axes);
    pixels_.Reserve(batch.all(), most_bytes);
    laid_out_ = {std::move(sizes), last_from_image};
  }
  for (size_t plane = 1; plane < planes_.count(); ++plane) {
    lane_.LaunchOn(batch.all(), resize_, planes_.GridOf(plane), batch.pixels, pixels_, planes_,
                   axes_, static_cast<int>(SourceOf(plane, last_from_image)),
                   static_cast<int>(plane));
  }
}

}  // namespace fovea::fast
