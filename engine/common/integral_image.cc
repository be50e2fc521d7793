#include "fovea/common/integral_image.h"

#include <algorithm>

#include "fovea/common/program.h"

namespace fovea {
namespace {

constexpr size_t kSimdWidth = 8;
constexpr size_t kSlackEntries = 16;  // Vector loads may overshoot the last row.

size_t PitchOf(Size image) { return kernels::IntegralPitch(image.width); }

}  // namespace

IntegralImage::IntegralImage(opencl::Lane& lane)
    : lane_(lane),
      rows_(CommonProgram(lane), "integrate_rows"),
      columns_(CommonProgram(lane), "integrate_columns") {}

size_t IntegralImage::Bytes(Size image) {
  return (PitchOf(image) * (image.height + 1) + kSlackEntries) * sizeof(uint32_t);
}

void IntegralImage::Build(const Batch& batch, Of what) {
  if (built_) return;
  const bool of_masks = what == Of::kMasks;
  Size extent;
  size_t bytes = 0;
  for (const kernels::ImageRow& row : batch.rows) {
    const Size size = of_masks ? FullSizeOf(row) : SizeOf(row);
    extent = {std::max(extent.width, size.width), std::max(extent.height, size.height)};
    bytes = std::max(bytes, Bytes(size));
  }
  sums_.Reserve(batch.all(), bytes);

  const opencl::Tuning& tuning = lane_.tuning();
  lane_.LaunchOn(batch.all(), rows_,
                 {extent.height + size_t{1}, tuning.team_size, bytes + bytes / sizeof(uint32_t)},
                 batch.table, int{of_masks}, of_masks ? batch.masks : batch.pixels, sums_);
  const size_t columns_a_team =
      tuning.shape == opencl::KernelShape::kGpu ? kSimdWidth : tuning.tile_columns;
  lane_.LaunchOn(batch.all(), columns_,
                 {opencl::CeilDiv(PitchOf(extent), columns_a_team), tuning.team_size, 2 * bytes},
                 batch.table, int{of_masks}, sums_);
  built_ = true;
}

}  // namespace fovea
