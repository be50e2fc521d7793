#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <vector>

#include "fovea/core/image.h"
#include "fovea/kernels/common/types.h"
#include "fovea/opencl/buffer.h"

namespace fovea {

// Vector loads may overshoot the last row of an image by this much.
constexpr size_t kImageSlackBytes = 16;

inline Size SizeOf(const kernels::ImageRow& row) { return {row.width, row.height}; }
inline Size FullSizeOf(const kernels::ImageRow& row) { return {row.frame.width, row.frame.height}; }

// The images that share their launches, on the device. Their sizes may differ: a launch has enough
// work-groups for the largest, and each of a buffer's slices has room for it.
struct Batch {
  std::vector<kernels::ImageRow> rows;
  const opencl::SlicedTable& table;    // The rows, for kernels.
  const opencl::SlicedBuffer& pixels;  // At the working size, without padding between rows.
  GreyDepth depth = GreyDepth::kUint8;
  const opencl::SlicedBuffer& masks;  // At the full size. Null to kernels unless `masked`.
  bool masked = false;

  opencl::Images all() const { return opencl::Images::All(rows.size()); }
  Size size(size_t image) const { return SizeOf(rows[image]); }
  int is_float() const { return depth == GreyDepth::kFloat32 ? 1 : 0; }

  // What a function gives for each image's working size, and the greatest of that.
  template <typename Function>
  auto Each(Function of_size) const {
    std::vector<std::invoke_result_t<Function, Size>> values;
    values.reserve(rows.size());
    for (const kernels::ImageRow& row : rows) values.push_back(std::invoke(of_size, SizeOf(row)));
    return values;
  }
  template <typename Function>
  auto Most(Function of_size) const {
    return std::ranges::max(Each(of_size));
  }
};

}  // namespace fovea
