#include "fovea/orb/pyramid.h"

#include <algorithm>
#include <climits>
#include <cmath>

namespace fovea::orb {
namespace {

size_t SourceOf(size_t plane, const OrbOptions& options) {
  return plane <= options.first_level + 1 ? 0 : plane - 1;
}

// For each new pixel, the old one at or before its centre, and the next one's weight in 256ths.
void AddTaps(int old_size, int size, std::vector<cl_int2>& taps) {
  const double scale = 1 / (static_cast<double>(size) / old_size);
  for (int i = 0; i < size; ++i) {
    const double at = std::clamp(scale * (i + 0.5) - 0.5, 0.0, old_size - 1.0);
    const int before = static_cast<int>(at);
    taps.push_back({{before, static_cast<int>(std::lrint(256 * (at - before)))}});
  }
}

// As orb_resize reads them.
std::vector<cl_int2> Taps(const std::vector<Size>& sizes, const OrbOptions& options) {
  std::vector<cl_int2> taps(kernels::kMaxGroups + 1);
  for (size_t plane = 1; plane < sizes.size(); ++plane) {
    const Size source = sizes[SourceOf(plane, options)];
    taps[plane] = {{static_cast<int>(taps.size())}};
    AddTaps(source.width, sizes[plane].width, taps);
    AddTaps(source.height, sizes[plane].height, taps);
  }
  return taps;
}

}  // namespace

cl::Program Program(const opencl::Lane& lane) {
  return lane.Program({"common/list.cl", "common/tiles.cl", "fast/corners.cl", "orb/types.h",
                       "orb/detect.cl", "orb/describe.cl"});
}

float ScaleOf(const OrbOptions& options, uint32_t level) {
  const double factor = static_cast<float>(options.scale_factor);
  return static_cast<float>(std::pow(factor, static_cast<double>(level) - options.first_level));
}

std::vector<Size> PlaneSizes(Size image, const OrbOptions& options) {
  std::vector<Size> sizes = {image};
  for (uint32_t level = 0; level < options.levels; ++level) {
    if (level == options.first_level) continue;
    const auto scaled = [inverse = 1 / ScaleOf(options, level)](int side) {
      return static_cast<int>(std::lrint(static_cast<float>(side) * inverse));
    };
    const Size size = {scaled(image.width), scaled(image.height)};
    if (size.pixels() == 0) break;
    sizes.push_back(size);
  }
  return sizes;
}

Pyramid::Pyramid(opencl::Lane& lane) : lane_(lane), resize_(Program(lane), "orb_resize") {}

void Pyramid::Build(const Batch& batch, const OrbOptions& options) {
  const auto sizes = batch.Each([&](Size image) { return PlaneSizes(image, options); });
  if (std::pair(sizes, options.first_level) != laid_out_) {
    std::vector<std::vector<cl_int2>> taps;
    size_t most_bytes = 0;
    for (const std::vector<Size>& own : sizes) {
      size_t bytes = 0;
      for (size_t plane = 1; plane < own.size(); ++plane) {
        if (own[plane].pixels() > INT_MAX / 2) {  // Kernels index a plane with an int.
          throw Error(Reason::kLimitExceeded,
                      "orb.first_level enlarges the image too far; lower it, or set max_size");
        }
        bytes += own[plane].pixels();
      }
      most_bytes = std::max(most_bytes, bytes);
      taps.push_back(Taps(own, options));
    }
    planes_.LayOut(sizes, 1);
    taps_.Set(taps);
    pixels_.Reserve(batch.all(), most_bytes + kImageSlackBytes);
    laid_out_ = {sizes, options.first_level};
  }
  for (size_t plane = 1; plane < planes_.count(); ++plane) {
    lane_.LaunchOn(batch.all(), resize_, planes_.GridOf(plane), batch.pixels, pixels_, planes_,
                   taps_, static_cast<int>(SourceOf(plane, options)), static_cast<int>(plane));
  }
}

}  // namespace fovea::orb
