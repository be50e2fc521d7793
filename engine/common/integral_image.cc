#include "fovea/common/integral_image.h"

#include "fovea/common/program.h"

namespace fovea {
namespace {

constexpr size_t kLanes = 8;
constexpr size_t kSlackEntries = 16;  // Vector loads may overshoot the last row.

size_t PitchOf(Size image) { return opencl::RoundUp(image.width + 1, kLanes); }

}  // namespace

IntegralImage::IntegralImage(opencl::Lane& lane)
    : lane_(lane),
      rows_(CommonProgram(lane), "integrate_rows"),
      columns_(CommonProgram(lane), "integrate_columns") {}

size_t IntegralImage::Bytes(Size image) {
  return (PitchOf(image) * (image.height + 1) + kSlackEntries) * sizeof(uint32_t);
}

void IntegralImage::Build(const DeviceImage& image, Of what) {
  if (built_) return;
  const opencl::Tuning& tuning = lane_.tuning();
  const size_t bytes = Bytes(image.size);
  const int rows = image.size.height + 1;
  pitch_ = static_cast<int>(PitchOf(image.size));
  sums_.Reserve(bytes);

  lane_.Launch(rows_, {static_cast<size_t>(rows), tuning.team_size, image.size.pixels() + bytes},
               *image.pixels, image.size.width, int{what == Of::kSetPixels}, pitch_, sums_);
  const size_t columns_a_team =
      tuning.shape == opencl::KernelShape::kGpu ? kLanes : tuning.tile_columns;
  lane_.Launch(columns_, {opencl::CeilDiv(pitch_, columns_a_team), tuning.team_size, 2 * bytes},
               sums_, pitch_, rows);
  built_ = true;
}

}  // namespace fovea
