#include "fovea/sift/scale_space.h"

#include <algorithm>
#include <span>

namespace fovea::sift {

cl::Program Program(const opencl::Lane& lane) {
  return lane.Program({"common/pixels.cl", "common/list.cl", "common/angles.cl",
                       "common/quadratic.cl", "sift/types.h", "sift/base.cl", "sift/blur_*.cl",
                       "sift/level.cl", "sift/refine.cl", "sift/extrema.cl", "sift/extrema_*.cl",
                       "sift/orient.cl", "sift/rows.cl", "sift/describe.cl", "sift/patch.cl",
                       "sift/shape.cl", "sift/pool.cl"});
}

ScaleSpace::ScaleSpace(opencl::Lane& lane)
    : lane_(lane),
      convert_(Program(lane), "sift_convert"),
      base_(Program(lane), "sift_base"),
      blur_(Program(lane), "sift_blur") {}

void ScaleSpace::Plan(const Batch& batch, const SiftOptions& options,
                      const SuppliedKeypoints* supplied, size_t max_bytes, float least_extremum) {
  batch_ = &batch;
  if (options != options_) blurs_ = Blurs(options);
  options_ = options;
  least_extremum_ = least_extremum;
  if (batch.rows.size() > 1) max_bytes = SIZE_MAX;
  layouts_ = batch.Each([&](Size image) { return LayOut(image, options, supplied, max_bytes); });
  floats_ = octave_count_ = 0;
  for (size_t image = 0; image < layouts_.size(); ++image) {
    floats_ = std::max(floats_, layouts_[image].floats);
    octave_count_ = std::max(octave_count_, octave_count(image));
  }
  built_.reset();
  pyramid_.Reserve(batch.all(), floats_ * sizeof(float));
}

void ScaleSpace::Build(size_t pass) {
  if (built_ == pass) return;
  const std::tuple whole(batch_->Each([](Size size) { return size; }), options_, octave_count());
  if (bands() > 1 || scheduled_ != whole) {
    if (built_) lane_.Finish();  // The tables are about to change.
    schedule_ = MakeSchedule(layouts_, pass, blurs_, lane_.tuning());
    octaves_.Set(schedule_.octaves, {.width = 1, .scan_groups_end = UINT32_MAX});
    jobs_.Set(schedule_.jobs);
    taps_.Set(blurs_.taps);
    scheduled_ = bands() > 1 ? std::nullopt : std::optional(whole);
  }
  built_ = pass;
  marks_.Reserve(batch_->all(), schedule_.marks * sizeof(uint16_t));

  const bool blurred = layouts_.front().passes[pass].seed == 0 && ConvertImages();
  for (const BlurLaunch& launch : std::span(schedule_.launches).subspan(blurred ? 1 : 0)) {
    lane_.LaunchOn(batch_->all(), blur_, GridOf(launch), jobs_, launch.first_job, taps_, pyramid_,
                   pyramid_, least_extremum_, marks_);
  }
}

bool ScaleSpace::ConvertImages() {
  const opencl::Images all = batch_->all();
  const int top = schedule_.image_top;
  const int bottom = schedule_.image_bottom;
  const size_t pixels = Size{schedule_.image_width, bottom - top}.pixels();
  const size_t traffic_bytes = pixels / (options_.upsample ? 4 : 1) + pixels * sizeof(float);
  const bool doubled_bytes = options_.upsample && !batch_->is_float();
  const auto starts_unrolled = [](const std::vector<kernels::BlurJob>& jobs) {
    return jobs.front().unrolled && jobs.front().radius == kernels::kBlurBaseRadius;
  };
  if (doubled_bytes && std::ranges::any_of(schedule_.jobs, starts_unrolled)) {
    opencl::Grid grid = GridOf(schedule_.launches.front());
    grid.traffic_bytes = traffic_bytes;
    lane_.LaunchOn(all, base_, grid, batch_->pixels, jobs_, taps_, pyramid_);
    return true;
  }
  if (doubled_bytes && lane_.tuning().shape == opencl::KernelShape::kCpu) {
    lane_.LaunchOn(all, base_, lane_.Items(bottom - top, traffic_bytes), batch_->pixels, jobs_, top,
                   bottom, pyramid_);
  } else {
    lane_.LaunchOn(all, convert_, lane_.Items(pixels, traffic_bytes), batch_->pixels,
                   batch_->is_float(), int{options_.upsample}, jobs_, top, bottom, pyramid_);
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
