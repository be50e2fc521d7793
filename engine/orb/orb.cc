#include "fovea/orb/orb.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <vector>

#include "fovea/fast/fast.h"
#include "fovea/fast/pyramid.h"
#include "fovea/orb/levels.h"
#include "fovea/orb/pattern.h"

namespace fovea::orb {
namespace {

constexpr int kRingRadius = 3;
constexpr size_t kCandidateBytes = sizeof(cl_int4);

cl::Program Program(const opencl::Lane& lane) {
  return lane.Program({"common/list.cl", "common/tiles.cl", "fast/pyramid.cl", "fast/corners.cl",
                       "orb/types.h", "orb/detect.cl", "orb/describe.cl"});
}

// Kernels index a plane with an int.
std::vector<Size> CheckedPlaneSizes(Size image, const OrbOptions& options) {
  std::vector<Size> sizes = PlaneSizes(image, options);
  if (sizes.size() > 1 && sizes[1].pixels() > INT_MAX / 2) {
    throw Error(Reason::kLimitExceeded,
                "orb.first_level enlarges the image too far; lower it, or set max_size");
  }
  return sizes;
}

bool IsLevel(int32_t octave) { return octave >= 0 && octave < kernels::kMaxGroups; }

// Each level's is in proportion to its side, and the last takes what rounding has left.
std::vector<uint32_t> SharesOf(uint32_t max_features, const OrbOptions& options) {
  const auto factor = static_cast<float>(1.0 / static_cast<float>(options.scale_factor));
  const auto last = static_cast<float>(std::pow(double{factor}, options.levels));
  float share = last == 1 ? 0 : static_cast<float>(max_features) * (1 - factor) / (1 - last);
  std::vector<uint32_t> shares;
  uint32_t left = max_features;
  while (shares.size() + 1 < options.levels) {
    left -= shares.emplace_back(std::min<int64_t>(std::llrint(share), left));
    share *= factor;
  }
  shares.push_back(left);
  return shares;
}

kernels::OrbSettings SettingsFor(const PipelineJob& job, const OrbOptions& options) {
  kernels::OrbSettings settings = {
      .levels = static_cast<int>(options.levels),
      .first_level = static_cast<int>(options.first_level),
      .margin = std::max(static_cast<int>(options.edge_threshold), kRingRadius),
      .edge_threshold = static_cast<int>(options.edge_threshold),
      .patch_size = static_cast<int>(options.patch_size),
      .wta_k = static_cast<int>(options.wta_k),
      .harris = options.score_type == OrbScore::kHarris,
      .opencv_conventions = job.options.opencv_conventions,
      .detect_only = job.options.detect_only,
      .by_size = job.supplied != nullptr && job.supplied->octaves.empty(),
      .log2_scale_factor = static_cast<float>(std::max(std::log2(options.scale_factor), 1e-9))};
  for (uint32_t level = 0; level < options.levels; ++level) {
    settings.scales[level] = ScaleOf(options, level);
    settings.inverse_scales[level] = 1 / settings.scales[level];
  }
  std::ranges::copy(SharesOf(job.options.max_features, options), settings.shares);
  return settings;
}

class OrbPipeline final : public Pipeline {
 public:
  explicit OrbPipeline(PipelineContext& context) : lane_(context.lane) {}

  void Prepare(const PipelineJob& job) override {
    job_ = &job;
    options_ = std::get<OrbOptions>(job.options.algorithm);
    if (job.supplied != nullptr) {  // As in OpenCV, they may lie on further levels.
      for (const int32_t octave : job.supplied->octaves)
        options_.levels = std::max<uint32_t>(options_.levels, IsLevel(octave) ? octave + 1 : 0);
    }
    const Batch& batch = job.batch;
    settings_.Set(std::vector{SettingsFor(job, options_)});
    if (const std::pair wanted(options_.patch_size, options_.wta_k); wanted != uploaded_) {
      pattern_.Set(std::vector{MakePattern(options_)});
      uploaded_ = wanted;
    }
    pyramid_.Build(batch,
                   batch.Each([&](Size image) { return CheckedPlaneSizes(image, options_); }),
                   options_.first_level + 1);
    const size_t bytes = planes().elements();
    const opencl::Grid tiles = planes().Grid(2 * bytes);
    if (job.supplied == nullptr) {
      scores_.Reserve(batch.all(), bytes);
      lane_.LaunchOn(batch.all(), score_, tiles, batch.pixels, pyramid_.pixels(), planes(),
                     scores_);
    }
    if (job.options.detect_only) return;
    const opencl::Tuning& tuning = lane_.tuning();
    const size_t tile_items = tuning.shape == opencl::KernelShape::kGpu ? tuning.tile_columns : 1;
    blurred_.Reserve(batch.all(), bytes);
    lane_.LaunchOn(batch.all(), blur_, lane_.Items(tiles.groups * tile_items, 2 * bytes),
                   batch.pixels, pyramid_.pixels(), planes(), blurred_);
  }

  void Detect(KeypointList& list, double threshold, size_t /*band*/) override {
    const Batch& batch = job_->batch;
    const opencl::Images images = list.images();
    const opencl::Grid tiles = planes().Grid(planes().elements());
    const int least = std::max(static_cast<int>(threshold), 1);  // OpenCV drops a score of 0.
    const bool limited = job_->options.max_features != 0 && !job_->options.one_per_pixel &&
                         job_->options.selection == SelectionMethod::kUsual;
    if (limited) {
      tally_.Reserve(batch.all(), sizeof(kernels::OrbTally));
      lane_.Clear(images, tally_, sizeof(kernels::OrbTally));
      lane_.LaunchOn(images, count_, tiles, scores_, planes(), settings_, batch.table, batch.masks,
                     least, tally_);
      lane_.LaunchOn(images, find_thresholds_, {options_.levels, lane_.tuning().team_size},
                     settings_, tally_);
    }
    candidates_.Reserve(images, list.capacity() * kCandidateBytes);
    lane_.LaunchOn(images, find_corners_, tiles, scores_, planes(), settings_, batch.table,
                   batch.masks, least, limited ? tally_ : none_, list.counts(), list.capacity(),
                   candidates_);
    lane_.LaunchOn(images, rank_, list.Looping(lane_.tuning().group_size), batch.pixels,
                   pyramid_.pixels(), planes(), settings_, candidates_, list.counts(),
                   list.keypoints(), list.capacity());
  }

  void Screen(KeypointList& list) override {
    if (job_->supplied == nullptr) return;
    lane_.Launch(screen_, list.Looping(lane_.tuning().group_size), planes()[0],
                 static_cast<int>(planes().count()), settings_, list.counts()[0],
                 list.keypoints()[0], list.capacity());
  }

  std::vector<double> GroupWeights() const override {
    std::vector<double> weights;
    for (const uint32_t share : SharesOf(job_->options.max_features, options_))
      weights.push_back(share == 0 ? 1e-3 : share);
    return weights;
  }

  bool PassesSharesOn() const override { return !job_->options.opencv_conventions; }

  void Describe(const Selection& selection, const opencl::Buffer& descriptors) override {
    const size_t image = selection.image;
    lane_.Launch(describe_,
                 opencl::Teams(selection.count, lane_.tuning().orient_team, job_->row_samples),
                 job_->batch.pixels[image], pyramid_.pixels()[image],
                 (job_->options.detect_only ? none_ : blurred_)[image], planes()[image], settings_,
                 pattern_, selection.keypoints, selection.keys, descriptors);
  }

 private:
  const TiledPlanes& planes() const { return pyramid_.planes(); }

  opencl::Lane& lane_;
  opencl::Kernel score_{Program(lane_), "fast_score"};
  opencl::Kernel blur_{Program(lane_), "orb_blur"};
  opencl::Kernel count_{Program(lane_), "orb_tally"};
  opencl::Kernel find_thresholds_{Program(lane_), "orb_find_thresholds"};
  opencl::Kernel find_corners_{Program(lane_), "orb_find_corners"};
  opencl::Kernel rank_{Program(lane_), "orb_rank"};
  opencl::Kernel screen_{Program(lane_), "orb_screen"};
  opencl::Kernel describe_{Program(lane_), "orb_describe"};
  fast::Pyramid pyramid_{lane_, Program(lane_), SourcePositions};
  opencl::Table settings_{lane_};
  opencl::Table pattern_{lane_};
  opencl::SlicedBuffer scores_{lane_};
  opencl::SlicedBuffer blurred_{lane_};
  opencl::SlicedBuffer tally_{lane_};
  opencl::SlicedBuffer candidates_{lane_};
  opencl::SlicedBuffer none_{lane_};

  const PipelineJob* job_ = nullptr;
  OrbOptions options_;
  std::pair<uint32_t, uint32_t> uploaded_;  // The pattern's patch_size and wta_k.
};

DeviceNeed Need(Size image, Size /*mask*/, const AlgorithmOptions& options) {
  const std::vector<Size> sizes = PlaneSizes(image, std::get<OrbOptions>(options));
  size_t bytes =
      sizeof(kernels::OrbTally) + sizeof(kernels::OrbPattern) + fast::Pyramid::DeviceBytes(sizes);
  for (const Size size : sizes) bytes += 2 * size.pixels();  // Scored and blurred.
  return {.fixed_bytes = bytes, .bytes_a_candidate = kCandidateBytes};
}

double Weight(const AlgorithmOptions& algorithm) {
  constexpr double kOfALevel = 0.1;
  const auto& options = std::get<OrbOptions>(algorithm);
  double weight = 0;
  for (uint32_t level = 0; level < options.levels; ++level)
    weight += kOfALevel / std::pow(ScaleOf(options, level), 2);
  return weight;
}

bool SharesOctaves(const AlgorithmOptions& algorithm, const AlgorithmOptions* detected_with,
                   const SuppliedKeypoints& supplied) {
  if (detected_with == nullptr) return std::ranges::all_of(supplied.octaves, IsLevel);
  const auto& ours = std::get<OrbOptions>(algorithm);
  const auto& theirs = std::get<OrbOptions>(*detected_with);
  return ours.scale_factor == theirs.scale_factor && ours.first_level == theirs.first_level;
}

}  // namespace

Algorithm MakeAlgorithm() {
  return {
      .defaults = OrbOptions(),
      .variants = {OrbOptions{.scale_factor = 1.5,
                              .levels = 3,
                              .edge_threshold = 3,
                              .first_level = 1,
                              .wta_k = 4,
                              .score_type = OrbScore::kFast,
                              .patch_size = 21}},
      .descriptor_format =
          [](const AlgorithmOptions& options) {
            const bool bits = std::get<OrbOptions>(options).wta_k == 2;
            return DescriptorFormat{bits ? DescriptorType::kBinary : DescriptorType::kTwoBit,
                                    kernels::kOrbDescriptorBytes};
          },
      .thresholds =
          [](const AlgorithmOptions& options) {
            return fast::Thresholds(std::get<OrbOptions>(options).fast_threshold);
          },
      .device_need = Need,
      .weight = Weight,
      .row_samples =
          [](const AlgorithmOptions& options, Size /*image*/, const KeypointScale* /*supplied*/) {
            return double{kernels::kOrbPoints} +
                   std::pow(std::get<OrbOptions>(options).patch_size, 2) / 2;
          },
      .shares_octaves = SharesOctaves,
      .make_pipeline = MakePipeline<OrbPipeline>,
  };
}

}  // namespace fovea::orb
