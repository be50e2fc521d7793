#include "fovea/sift/plan.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "fovea/opencl/lane.h"

namespace fovea::sift {
namespace {

using kernels::BlurJob;
using kernels::SiftOctave;
using opencl::CeilDiv;
using opencl::KernelShape;

constexpr size_t kGuardFloats = 32;  // Vector loads overshoot the buffer's first and last rows.
constexpr std::array kUnrolledRadii = {5, 6, 8, 10, 13};  // The cases in blur_gpu.cl.
constexpr int kMaxAtOnceRadius = 64;  // Beyond it, the extra arithmetic outweighs the launches.

// A symmetric filter, with an odd number of taps.
using Filter = std::vector<double>;

int RadiusOf(const Filter& filter) { return static_cast<int>(filter.size() / 2); }

// OpenCV's kernel for float images.
Filter Gaussian(double sigma) {
  Filter filter(std::lrint(8 * sigma + 1) | 1);
  for (size_t i = 0; i < filter.size(); ++i) {
    const double x = (static_cast<double>(i) - RadiusOf(filter)) / sigma;
    filter[i] = std::exp(-0.5 * x * x);
  }
  const double sum = std::reduce(filter.begin(), filter.end());
  for (double& tap : filter) tap /= sum;
  return filter;
}

// One filter that does what two do in turn, less the tails that a float cannot show. Mirrored
// borders commute with symmetric filters, so it is the same there too.
Filter Compose(const Filter& first, const Filter& second) {
  Filter both(first.size() + second.size() - 1);
  for (size_t i = 0; i < first.size(); ++i) {
    for (size_t j = 0; j < second.size(); ++j) both[i + j] += first[i] * second[j];
  }
  const auto tail =
      std::ranges::find_if(both, [](double tap) { return tap > 1e-9; }) - both.begin();
  return {both.begin() + tail, both.end() - tail};
}

// The filter that makes `level` from the one before it, or level 0 from the image.
Filter StepFilter(int level, const SiftOptions& options) {
  if (level == 0) {
    const double camera_sigma = options.upsample ? 1 : 0.5;
    return Gaussian(
        std::sqrt(std::max(options.sigma * options.sigma - camera_sigma * camera_sigma, 0.01)));
  }
  const auto variance = [&](int at) {
    return options.sigma * options.sigma * std::exp2(2.0 * at / options.layers);
  };
  return Gaussian(std::sqrt(variance(level) - variance(level - 1)));
}

uint32_t ScanGroups(const SiftOctave& octave, const SiftOptions& options,
                    const opencl::Tuning& tuning) {
  if (std::min(octave.width, octave.height) <= 2 * kernels::kSiftBorder) return 0;
  const size_t bands = CeilDiv(octave.height - 2 * kernels::kSiftBorder, tuning.extrema_rows);
  if (tuning.shape == KernelShape::kCpu) return bands;
  const size_t items =
      bands * CeilDiv(octave.width, 4) * CeilDiv(options.layers, kernels::kSiftLayersPerScan);
  return CeilDiv(items, tuning.team_size);
}

class Scheduler {
 public:
  Scheduler(Plan& plan, const SiftOptions& options, const opencl::Tuning& tuning)
      : plan_(plan), tuning_(tuning), layers_(static_cast<int>(options.layers)) {
    Filter since_first = {1};
    for (int level = 0; level < layers_ + 3; ++level) {
      const Filter step = StepFilter(level, options);
      from_previous_.push_back(AddTaps(step));
      if (level > 0 && RadiusOf(since_first) <= kMaxAtOnceRadius)
        since_first = Compose(since_first, step);
      if (RadiusOf(since_first) <= kMaxAtOnceRadius) from_first_.push_back(AddTaps(since_first));
    }
  }

  // Each level goes into the launch after its source's. The last two levels of an octave thus run
  // beside the first of the next, and a small octave, where a launch costs more than the
  // arithmetic, gets all its levels at once.
  void Run() {
    Add(0, Job(0, 1, 0, from_previous_[0]));  // Level 1 holds the converted image until then.
    size_t start = 0;                         // The launch that makes this octave's level 0.
    for (size_t octave = 0; octave < plan_.layout.octaves.size(); ++octave) {
      const SiftOctave& size = plan_.layout.octaves[octave];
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
  }

 private:
  struct Taps {
    int centre;
    int radius;
  };

  Taps AddTaps(const Filter& filter) {
    std::vector<float>& taps = plan_.taps;
    if (taps.empty()) taps.resize(kernels::kBlurTapPadding);
    const Taps added = {static_cast<int>(taps.size()) + RadiusOf(filter), RadiusOf(filter)};
    for (const double tap : filter) taps.push_back(static_cast<float>(tap));
    taps.resize(taps.size() + kernels::kBlurTapPadding);
    return added;
  }

  BlurJob Job(size_t octave, int source, int target, Taps taps) const {
    const std::vector<SiftOctave>& octaves = plan_.layout.octaves;
    const SiftOctave& own = octaves[octave];
    BlurJob job = {.source = own.offset + uint64_t{own.plane} * source,
                   .target = own.offset + uint64_t{own.plane} * target,
                   .pitch = own.pitch,
                   .width = own.width,
                   .height = own.height,
                   .centre_tap = taps.centre,
                   .radius = taps.radius,
                   .tile_width = tuning_.blur_columns};
    if (target == layers_ && octave + 1 < octaves.size()) {
      job.halved = octaves[octave + 1].offset;
      job.halved_pitch = octaves[octave + 1].pitch;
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
    BlurLaunch launch = {.first_job = static_cast<int>(plan_.jobs.size())};
    for (BlurJob job : jobs) {
      const bool looped = tuning_.shape == KernelShape::kGpu && !job.unrolled;
      launch.groups += job.tiles_across * CeilDiv(job.height, looped ? int{kernels::kBlurLoopedRows}
                                                                     : tuning_.blur_rows);
      launch.traffic_bytes += 2 * sizeof(float) * job.width * job.height;
      job.groups_end = launch.groups;
      plan_.jobs.push_back(job);
    }
    plan_.launches.push_back(launch);
  }

  Plan& plan_;
  const opencl::Tuning& tuning_;
  int layers_;
  std::vector<Taps> from_previous_;  // By level.
  std::vector<Taps> from_first_;     // By level, as far as kMaxAtOnceRadius allows.
  std::vector<std::vector<BlurJob>> launches_;
};

}  // namespace

Layout LayOut(Size image, const SiftOptions& options, bool every_octave) {
  const int doubling = options.upsample ? 1 : 0;
  Size size = {image.width << doubling, image.height << doubling};
  int count =
      static_cast<int>(std::lrint(std::log2(std::min(size.width, size.height)) - 2)) + doubling;
  if (options.octaves != 0) count = std::min(count, static_cast<int>(options.octaves));

  Layout layout = {.floats = kGuardFloats};
  do {
    // An odd number of cache lines, so that a column's pixels do not fight over one cache set.
    const size_t pitch = (CeilDiv(size.width, 32) | 1) * 32;
    layout.octaves.push_back({.offset = layout.floats,
                              .plane = static_cast<uint32_t>(pitch * size.height),
                              .pitch = static_cast<int>(pitch),
                              .width = size.width,
                              .height = size.height});
    layout.floats += pitch * size.height * (options.layers + 3);
    size = {size.width / 2, size.height / 2};
  } while (--count > 0 &&
           (every_octave || std::min(size.width, size.height) > 2 * kernels::kSiftBorder));
  layout.floats += kGuardFloats;
  return layout;
}

Plan MakePlan(Size image, const SiftOptions& options, bool every_octave,
              const opencl::Tuning& tuning) {
  Plan plan = {.layout = LayOut(image, options, every_octave)};
  uint32_t scan_groups = 0;
  for (SiftOctave& octave : plan.layout.octaves) {
    scan_groups += ScanGroups(octave, options, tuning);
    octave.scan_groups_end = scan_groups;
  }
  Scheduler(plan, options, tuning).Run();
  return plan;
}

}  // namespace fovea::sift
