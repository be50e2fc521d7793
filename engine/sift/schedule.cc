#include "fovea/sift/schedule.h"

#include <algorithm>
#include <array>
#include <span>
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
    schedule_.octaves = pass_.octaves;
    // A seed is copied, by the filter of one tap.
    BlurJob first =
        Job(pass_.first_octave, 1, 0, pass_.seed != 0 ? from_first_[0] : from_previous_[0]);
    if (pass_.seed != 0) first.source = pass_.seed;
    Add(0, first);
    std::tie(schedule_.image_top, schedule_.image_bottom) = RowsOf(pass_.octaves[0], -1);
    size_t start = 1;
    for (size_t octave = pass_.first_octave; octave < pass_.end_octave; ++octave)
      start = AddOctave(octave, start);
    for (const std::vector<BlurJob>& jobs : launches_) Append(jobs);

    uint32_t scan_groups = 0;
    for (SiftOctave& octave : schedule_.octaves)
      octave.scan_groups_end = scan_groups += ScanGroups(octave);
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
                   .tile_width = tuning_.blur_columns,
                   .tile_height = tuning_.blur_rows,
                   // What the last launch wrote last is still in the cache.
                   .backwards = target % 2};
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
      if (job.unrolled) {
        job.radius = *unrolled;
        job.tile_width = (tuning_.blur_columns - 2 * job.radius) / 4 * 4;
      } else {
        job.tile_width = kernels::kBlurLoopedColumns;
        job.tile_height = kernels::kBlurLoopedRows;
      }
    }
    job.tiles_across = CeilDiv(job.width, job.tile_width);
    return job;
  }

  // From launch `start`, for which its level 0 is ready. Returns the same for the next octave.
  size_t AddOctave(size_t octave, size_t start) {
    SiftOctave& own = schedule_.octaves[octave];
    if (own.width * own.height <= tuning_.blur_at_once_pixels &&
        from_first_.size() == from_previous_.size()) {
      for (int level = 1; level < layers_ + 3; ++level)
        Add(start, Job(octave, 0, level, from_first_[level]));
      return start + 1;
    }

    std::vector<BlurJob> jobs;  // By source.
    for (int level = 1; level < layers_ + 3; ++level)
      jobs.push_back(Job(octave, level - 1, level, from_previous_[level]));
    const std::span searched = std::span(jobs).subspan(1, layers_);
    if (std::ranges::all_of(searched, &BlurJob::unrolled)) PlaceMarks(own, searched);
    for (size_t i = 0; i < jobs.size(); ++i) Add(start + i, jobs[i]);
    return start + layers_;
  }

  void PlaceMarks(SiftOctave& octave, std::span<BlurJob> jobs) {
    const BlurJob& tallest = jobs.front();
    octave.marks_plane = CeilDiv(tallest.bottom - tallest.top, tuning_.blur_rows) * octave.pitch;
    // Where row 0's would be, which may wrap.
    octave.marks = schedule_.marks - uint64_t{1} * tallest.top / tuning_.blur_rows * octave.pitch;
    for (uint64_t marks = octave.marks; BlurJob & job : jobs) {
      job.marking = 1;
      job.marks = std::exchange(marks, marks + octave.marks_plane);
    }
    schedule_.marks += jobs.size() * octave.marks_plane;
  }

  void Add(size_t launch, const BlurJob& job) {
    launches_.resize(std::max(launches_.size(), launch + 1));
    // Small octaves first: the next launch waits for them, and they are the slowest for their size.
    launches_[launch].insert(launches_[launch].begin(), job);
  }

  void Append(const std::vector<BlurJob>& jobs) {
    BlurLaunch launch = {.first_job = static_cast<int>(schedule_.jobs.size())};
    for (BlurJob job : jobs) {
      const int rows = job.bottom - job.top;
      launch.groups += job.tiles_across * CeilDiv(rows, job.tile_height);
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
    if (tuning_.shape == KernelShape::kCpu) return CeilDiv(rows, tuning_.extrema_rows);
    const bool marked = octave.marks_plane != 0;
    const size_t strips = CeilDiv(octave.bottom - octave.top, marked ? tuning_.blur_rows : 1);
    const bool small = octave.width * octave.height <= tuning_.blur_at_once_pixels;
    const size_t across = CeilDiv(octave.width, small && !marked ? kernels::kSiftSmallScanColumns
                                                                 : kernels::kSiftScanColumns);
    return CeilDiv(strips * layers_ * across, tuning_.team_size);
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
