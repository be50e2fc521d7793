#include "fovea/sift/scale_space.h"

#include <span>

namespace fovea::sift {

cl::Program Program(const opencl::Lane& lane) {
  return lane.context().Program(
      {"common/pixels.cl", "common/list.cl", "common/angles.cl", "common/quadratic.cl",
       "sift/types.h", "sift/base.cl", "sift/blur_*.cl", "sift/extrema.cl", "sift/extrema_*.cl",
       "sift/level.cl", "sift/refine.cl", "sift/orient.cl", "sift/describe.cl"});
}

ScaleSpace::ScaleSpace(opencl::Lane& lane)
    : lane_(lane),
      convert_(Program(lane), "sift_convert"),
      base_(Program(lane), "sift_base"),
      blur_(Program(lane), "sift_blur") {}

void ScaleSpace::Build(const DeviceImage& image, const SiftOptions& options, bool every_octave) {
  Replan(image.size, options, every_octave);

  const kernels::BlurJob& first = plan_.jobs.front();
  const size_t pixels = Size{first.width, first.height}.pixels();
  const size_t traffic_bytes = image.size.pixels() + pixels * sizeof(float);
  const bool doubled_bytes = options.upsample && !image.is_float();
  std::span<const BlurLaunch> launches = plan_.launches;
  if (doubled_bytes && lane_.tuning().shape == opencl::KernelShape::kCpu) {
    lane_.Launch(base_, lane_.Items(first.height, traffic_bytes), *image.pixels, jobs_, pyramid_);
  } else if (doubled_bytes && first.unrolled && first.radius == kernels::kBlurBaseRadius) {
    opencl::Grid grid = GridOf(launches.front());
    grid.traffic_bytes = traffic_bytes;
    lane_.Launch(base_, grid, *image.pixels, jobs_, taps_, pyramid_);
    launches = launches.subspan(1);  // The GPU's kernel blurs as well.
  } else {
    lane_.Launch(convert_, lane_.Items(pixels, traffic_bytes), *image.pixels, image.is_float(),
                 int{options.upsample}, jobs_, pyramid_);
  }
  for (const BlurLaunch& launch : launches) {
    lane_.Launch(blur_, GridOf(launch), jobs_, launch.first_job, taps_, pyramid_, pyramid_);
  }
}

void ScaleSpace::Replan(Size image, const SiftOptions& options, bool every_octave) {
  const std::tuple wanted(image, options, every_octave);
  if (planned_for_ == wanted) return;
  planned_for_.reset();
  plan_ = MakePlan(image, options, every_octave, lane_.tuning());
  pyramid_.Reserve(plan_.layout.floats * sizeof(float));
  octaves_.Set(plan_.layout.octaves);
  jobs_.Set(plan_.jobs);
  taps_.Set(plan_.taps);
  planned_for_ = wanted;
}

opencl::Grid ScaleSpace::GridOf(const BlurLaunch& launch) const {
  const opencl::Tuning& tuning = lane_.tuning();
  return {launch.groups, tuning.shape == opencl::KernelShape::kGpu ? tuning.blur_columns : 1,
          launch.traffic_bytes};
}

}  // namespace fovea::sift
