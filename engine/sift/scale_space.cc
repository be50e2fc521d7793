#include "fovea/sift/scale_space.h"

#include <span>

namespace fovea::sift {

cl::Program Program(const opencl::Lane& lane) {
  return lane.context().Program(
      {"common/pixels.cl", "common/list.cl", "common/angles.cl", "common/quadratic.cl",
       "sift/types.h", "sift/base.cl", "sift/blur_*.cl", "sift/level.cl", "sift/refine.cl",
       "sift/extrema.cl", "sift/extrema_*.cl", "sift/orient.cl", "sift/rows.cl", "sift/describe.cl",
       "sift/patch.cl", "sift/shape.cl", "sift/pool.cl"});
}

ScaleSpace::ScaleSpace(opencl::Lane& lane)
    : lane_(lane),
      convert_(Program(lane), "sift_convert"),
      base_(Program(lane), "sift_base"),
      blur_(Program(lane), "sift_blur") {}

void ScaleSpace::Plan(const DeviceImage& image, const SiftOptions& options,
                      const SuppliedKeypoints* supplied, size_t max_bytes, float least_extremum) {
  image_ = image;
  options_ = options;
  least_extremum_ = least_extremum;
  layout_ = LayOut(image.size, options, supplied, max_bytes);
  built_.reset();
  pyramid_.Reserve(layout_.floats * sizeof(float));
}

void ScaleSpace::Build(size_t pass) {
  if (built_ == pass) return;
  const std::tuple whole(image_.size, options_, octave_count());
  if (passes() > 1 || scheduled_ != whole) {
    if (built_) lane_.Finish();  // The tables are about to change.
    schedule_ = MakeSchedule(layout_.passes[pass], options_, lane_.tuning());
    octaves_.Set(schedule_.octaves);
    jobs_.Set(schedule_.jobs);
    taps_.Set(schedule_.taps);
    scheduled_ = passes() > 1 ? std::nullopt : std::optional(whole);
  }
  built_ = pass;
  marks_.Reserve(schedule_.marks * sizeof(uint16_t));

  const bool blurred = layout_.passes[pass].seed == 0 && ConvertImage();
  for (const BlurLaunch& launch : std::span(schedule_.launches).subspan(blurred ? 1 : 0)) {
    lane_.Launch(blur_, GridOf(launch), jobs_, launch.first_job, taps_, pyramid_, pyramid_,
                 least_extremum_, marks_);
  }
}

bool ScaleSpace::ConvertImage() {
  const kernels::BlurJob& first = schedule_.jobs.front();
  const int top = schedule_.image_top;
  const int bottom = schedule_.image_bottom;
  const size_t pixels = Size{first.width, bottom - top}.pixels();
  const size_t traffic_bytes = pixels / (options_.upsample ? 4 : 1) + pixels * sizeof(float);
  const bool doubled_bytes = options_.upsample && !image_.is_float();
  if (doubled_bytes && first.unrolled && first.radius == kernels::kBlurBaseRadius) {
    opencl::Grid grid = GridOf(schedule_.launches.front());
    grid.traffic_bytes = traffic_bytes;
    lane_.Launch(base_, grid, *image_.pixels, jobs_, taps_, pyramid_);
    return true;
  }
  if (doubled_bytes && lane_.tuning().shape == opencl::KernelShape::kCpu) {
    lane_.Launch(base_, lane_.Items(bottom - top, traffic_bytes), *image_.pixels, jobs_, top,
                 bottom, pyramid_);
  } else {
    lane_.Launch(convert_, lane_.Items(pixels, traffic_bytes), *image_.pixels, image_.is_float(),
                 int{options_.upsample}, jobs_, top, bottom, pyramid_);
  }
  return false;
}

opencl::Grid ScaleSpace::GridOf(const BlurLaunch& launch) const {
  const opencl::Tuning& tuning = lane_.tuning();
  return {launch.groups, tuning.shape == opencl::KernelShape::kGpu ? tuning.blur_columns : 1,
          launch.traffic_bytes,
          // Wider filters are more work for the same traffic.
          static_cast<double>(launch.traffic_bytes) / 2 * options_.sigma / options_.layers};
}

}  // namespace fovea::sift
