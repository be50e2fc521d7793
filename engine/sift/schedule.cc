#include "fovea/sift/schedule.h"

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include "fovea/opencl/lane.h"
#include "fovea/sift/filters.h"

namespace fovea::sift {
namespace {

using kernels::BlurJob;
using kernels::SiftOctave;
using opencl::CeilDiv;
using opencl::KernelShape;

constexpr std::array kUnrolledRadii = {5, 6, 8, 10, 13};  // The cases in blur_gpu.cl.
constexpr int kMaxAtOnceRadius = 64;  // Beyond it, the extra arithmetic outweighs the launches.

class Scheduler {
 public:
  Scheduler(const Pass& pass, const SiftOptions& options, const opencl::Tuning& tuning)
      : pass_(pass), tuning_(tuning), layers_(static_cast<int>(options.layers)) {
    Filter since_first = {1};
    margins_.push_back(BlurMarginRows(-1, options));
    for (int level = 0; level < layers_ + 3; ++level) {
      margins_.push_back(BlurMarginRows(level, options));
      const Filter step = StepFilter(level, options);
      from_previous_.push_back(AddTaps(step));
      if (RadiusOf(since_first) > kMaxAtOnceRadius) continue;
      if (level > 0) since_first = Compose(since_first, step);
      if (RadiusOf(since_first) <= kMaxAtOnceRadius) from_first_.push_back(AddTaps(since_first));
    }
  }

  // Each level goes into the launch after its source's. The last two levels of an octave thus run
  // beside the first of the next, and a small octave, where a launch costs more than the
  // arithmetic, gets all its levels at once.
  Schedule Run() && {
    // A seed is copied, by the filter of one tap.
    BlurJob first =
        Job(pass_.first_octave, 1, 0, pass_.seed != 0 ? from_first_[0] : from_previous_[0]);
    if (pass_.seed != 0) first.source = pass_.seed;
    Add(0, first);
    std::tie(schedule_.image_top, schedule_.image_bottom) = RowsOf(pass_.octaves[0], -1);

    size_t start = 0;  // The launch that makes this octave's level 0.
    for (size_t octave = pass_.first_octave; octave < pass_.end_octave; ++octave) {
      const SiftOctave& size = pass_.octaves[octave];
      const bool at_once = size.width * size.height <= tuning_.blur_at_once_pixels &&
                           from_first_.size() == from_previous_.size();
      for (int level = 1; level < layers_ + 3; ++level) {
        if (at_once) {
          Add(start + 1, Job(octave, 0, level, from_first_[level]));
        } else {
          Add(start + level, Job(octave, level - 1, level, from_previous_[level]));
        }
      }
      start += at_once ? 1 : layers_;
    }
    for (const std::vector<BlurJob>& jobs : launches_) Append(jobs);

    uint32_t scan_groups = 0;
    for (SiftOctave octave : pass_.octaves) {
      octave.scan_groups_end = scan_groups += ScanGroups(octave);
      schedule_.octaves.push_back(octave);
    }
    return std::move(schedule_);
  }

 private:
  struct Taps {
    int centre;
    int radius;
  };

  Taps AddTaps(const Filter& filter) {
    std::vector<float>& taps = schedule_.taps;
    if (taps.empty()) taps.resize(kernels::kBlurTapPadding);
    const Taps added = {static_cast<int>(taps.size()) + RadiusOf(filter), RadiusOf(filter)};
    for (const double tap : filter) taps.push_back(static_cast<float>(tap));
    taps.resize(taps.size() + kernels::kBlurTapPadding);
    return added;
  }

  std::pair<int, int> RowsOf(const SiftOctave& octave, int level) const {
    const int beyond = pass_.halo_rows + margins_[level + 1];
    return {std::max(octave.top - beyond, 0), std::min(octave.bottom + beyond, octave.height)};
  }

  BlurJob Job(size_t octave, int source, int target, Taps taps) const {
    const SiftOctave& own = pass_.octaves[octave];
    BlurJob job = {.source = own.offset + uint64_t{own.plane} * source,
                   .target = own.offset + uint64_t{own.plane} * target,
                   .pitch = own.pitch,
                   .width = own.width,
                   .height = own.height,
                   .centre_tap = taps.centre,
                   .radius = taps.radius,
                   .tile_width = tuning_.blur_columns};
    std::tie(job.top, job.bottom) = RowsOf(own, target);
    if (target == layers_ && octave + 1 < pass_.octaves.size()) {
      job.halved =
          octave + 1 < pass_.end_octave ? pass_.octaves[octave + 1].offset : pass_.next_seed;
      job.halved_pitch = pass_.octaves[octave + 1].pitch;
    }
    if (tuning_.shape == KernelShape::kGpu) {
      const auto* const unrolled = std::ranges::lower_bound(kUnrolledRadii, taps.radius);
      job.unrolled =
          unrolled != kUnrolledRadii.end() && std::min(own.width, own.height) > *unrolled;
      if (job.unrolled) job.radius = *unrolled;
      job.tile_width = job.unrolled ? (tuning_.blur_columns - 2 * job.radius) / 4 * 4
                                    : int{kernels::kBlurLoopedColumns};
    }
    job.tiles_across = CeilDiv(job.width, job.tile_width);
    return job;
  }

  void Add(size_t launch, const BlurJob& job) {
    launches_.resize(std::max(launches_.size(), launch + 1));
    // Small octaves first: the next launch waits for them, and they are the slowest for their size.
    launches_[launch].insert(launches_[launch].begin(), job);
  }

  void Append(const std::vector<BlurJob>& jobs) {
    BlurLaunch launch = {.first_job = static_cast<int>(schedule_.jobs.size())};
    for (BlurJob job : jobs) {
      const bool looped = tuning_.shape == KernelShape::kGpu && !job.unrolled;
      const int rows = job.bottom - job.top;
      launch.groups += job.tiles_across *
                       CeilDiv(rows, looped ? int{kernels::kBlurLoopedRows} : tuning_.blur_rows);
      launch.traffic_bytes += 2 * sizeof(float) * job.width * rows;
      job.groups_end = launch.groups;
      schedule_.jobs.push_back(job);
    }
    schedule_.launches.push_back(launch);
  }

  uint32_t ScanGroups(const SiftOctave& octave) const {
    constexpr int kBorder = kernels::kSiftBorder;
    const int rows =
        std::min(octave.bottom, octave.height - kBorder) - std::max(octave.top, kBorder);
    if (rows <= 0 || octave.width <= 2 * kBorder) return 0;
    const size_t strips = CeilDiv(rows, tuning_.extrema_rows);
    if (tuning_.shape == KernelShape::kCpu) return strips;
    return CeilDiv(
        strips * CeilDiv(octave.width, 4) * CeilDiv(layers_, kernels::kSiftLayersPerScan),
        tuning_.team_size);
  }

  const Pass& pass_;
  const opencl::Tuning& tuning_;
  int layers_;
  std::vector<int> margins_;         // By level, from -1.
  std::vector<Taps> from_previous_;  // By level.
  std::vector<Taps> from_first_;     // By level, as far as kMaxAtOnceRadius allows.
  std::vector<std::vector<BlurJob>> launches_;
  Schedule schedule_;
};

}  // namespace

Schedule MakeSchedule(const Pass& pass, const SiftOptions& options, const opencl::Tuning& tuning) {
  return Scheduler(pass, options, tuning).Run();
}

}  // namespace fovea::sift
