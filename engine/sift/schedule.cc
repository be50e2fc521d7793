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

using Taps = Blurs::Taps;
using Launches = std::vector<std::vector<BlurJob>>;

Taps AddTaps(const Filter& filter, std::vector<float>& taps) {
  const Taps added = {static_cast<int>(taps.size()) + RadiusOf(filter), RadiusOf(filter)};
  for (const double tap : filter) taps.push_back(static_cast<float>(tap));
  taps.resize(taps.size() + kernels::kBlurTapPadding);
  return added;
}

// Finds one image's jobs.
class Scheduler {
 public:
  Scheduler(const Pass& pass, const Blurs& blurs, const opencl::Tuning& tuning)
      : pass_(pass), blurs_(blurs), tuning_(tuning) {}

  // Each level goes into the launch after its source's. The last two levels of an octave thus run
  // beside the first of the next, and a small octave, where a launch costs more than the
  // arithmetic, gets all its levels at once.
  Launches AddTo(Schedule& schedule) && {
    // A seed is copied, by the filter of one tap.
    BlurJob first = Job(pass_.first_octave, 1, 0,
                        pass_.seed != 0 ? blurs_.from_first[0] : blurs_.from_previous[0]);
    if (pass_.seed != 0) first.source = pass_.seed;
    Add(0, first);
    size_t start = 1;
    for (size_t octave = pass_.first_octave; octave < pass_.end_octave; ++octave)
      start = AddOctave(octave, start);
    uint32_t scan_groups = 0;
    for (SiftOctave& octave : octaves_) octave.scan_groups_end = scan_groups += ScanGroups(octave);

    const auto [top, bottom] = RowsOf(pass_.octaves[0], -1);
    schedule.image_top = top;  // Only a lone image has bands.
    schedule.image_bottom = std::max(schedule.image_bottom, bottom);
    schedule.image_width = std::max(schedule.image_width, pass_.octaves[0].width);
    schedule.scan_groups = std::max(schedule.scan_groups, scan_groups);
    schedule.marks = std::max(schedule.marks, marks_);
    schedule.octaves.push_back(std::move(octaves_));
    return std::move(launches_);
  }

 private:
  std::pair<int, int> RowsOf(const SiftOctave& octave, int level) const {
    const int beyond = pass_.halo_rows + blurs_.margins[level + 1];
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
    SiftOctave& own = octaves_[octave];
    if (own.width * own.height <= tuning_.blur_at_once_pixels &&
        blurs_.from_first.size() == blurs_.from_previous.size()) {
      for (int level = 1; level < layers_ + 3; ++level)
        Add(start, Job(octave, 0, level, blurs_.from_first[level]));
      return start + 1;
    }

    std::vector<BlurJob> jobs;  // By source.
    for (int level = 1; level < layers_ + 3; ++level)
      jobs.push_back(Job(octave, level - 1, level, blurs_.from_previous[level]));
    const std::span searched = std::span(jobs).subspan(1, layers_);
    if (std::ranges::all_of(searched, &BlurJob::unrolled)) PlaceMarks(own, searched);
    for (size_t i = 0; i < jobs.size(); ++i) Add(start + i, jobs[i]);
    return start + layers_;
  }

  void PlaceMarks(SiftOctave& octave, std::span<BlurJob> jobs) {
    const BlurJob& tallest = jobs.front();
    octave.marks_plane = CeilDiv(tallest.bottom - tallest.top, tuning_.blur_rows) * octave.pitch;
    // Where row 0's would be, which may wrap.
    octave.marks = marks_ - uint64_t{1} * tallest.top / tuning_.blur_rows * octave.pitch;
    for (uint64_t marks = octave.marks; BlurJob & job : jobs) {
      job.marking = 1;
      job.marks = std::exchange(marks, marks + octave.marks_plane);
    }
    marks_ += jobs.size() * octave.marks_plane;
  }

  void Add(size_t launch, const BlurJob& job) {
    launches_.resize(std::max(launches_.size(), launch + 1));
    // Small octaves first: the next launch waits for them, and they are the slowest for their size.
    launches_[launch].insert(launches_[launch].begin(), job);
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
  const Blurs& blurs_;
  const opencl::Tuning& tuning_;
  int layers_ = blurs_.layers;
  std::vector<SiftOctave> octaves_ = pass_.octaves;
  Launches launches_;
  size_t marks_ = 0;
};

// Gives an image's jobs their groups in a launch, and puts them at the launch's place in its table.
void Place(std::span<BlurJob> jobs, BlurLaunch& launch, std::vector<BlurJob>& table) {
  uint32_t groups = 0;
  size_t traffic_bytes = 0;
  for (BlurJob& job : jobs) {
    const int rows = job.bottom - job.top;
    job.groups_end = groups += job.tiles_across * CeilDiv(rows, job.tile_height);
    traffic_bytes += 2 * sizeof(float) * job.width * rows;
  }
  launch.groups = std::max(launch.groups, groups);
  launch.traffic_bytes = std::max(launch.traffic_bytes, traffic_bytes);
  for (BlurJob& job : jobs) job.launch_groups = groups;
  table.resize(launch.first_job);
  table.insert(table.end(), jobs.begin(), jobs.end());
}

}  // namespace

Blurs::Blurs(const SiftOptions& options)
    : layers(static_cast<int>(options.layers)), taps(kernels::kBlurTapPadding) {
  Filter since_first = {1};
  margins.push_back(BlurMarginRows(-1, options));
  for (int level = 0; level < layers + 3; ++level) {
    margins.push_back(BlurMarginRows(level, options));
    const Filter step = StepFilter(level, options);
    from_previous.push_back(AddTaps(step, taps));
    if (RadiusOf(since_first) > kMaxAtOnceRadius) continue;
    if (level > 0) since_first = Compose(since_first, step);
    if (RadiusOf(since_first) <= kMaxAtOnceRadius) from_first.push_back(AddTaps(since_first, taps));
  }
}

Schedule MakeSchedule(std::span<const Layout> layouts, size_t pass, const Blurs& blurs,
                      const opencl::Tuning& tuning) {
  Schedule schedule;
  std::vector<Launches> by_image;
  for (const Layout& layout : layouts) {
    by_image.push_back(Scheduler(layout.passes[pass], blurs, tuning).AddTo(schedule));
    schedule.launches.resize(std::max(schedule.launches.size(), by_image.back().size()));
  }
  schedule.jobs.resize(layouts.size());
  size_t end = 0;
  for (size_t at = 0; at < schedule.launches.size(); ++at) {
    schedule.launches[at].first_job = static_cast<int>(end);
    for (size_t image = 0; image < layouts.size(); ++image) {
      if (at >= by_image[image].size()) continue;
      Place(by_image[image][at], schedule.launches[at], schedule.jobs[image]);
      end = std::max(end, schedule.jobs[image].size());
    }
  }
  return schedule;
}

}  // namespace fovea::sift
