#include "fovea/freak/freak.h"

#include <optional>
#include <tuple>
#include <vector>

#include "fovea/fast/fast.h"
#include "fovea/freak/pattern.h"

namespace fovea::freak {
namespace {

constexpr size_t kOffsetsBytes = sizeof(kernels::FreakOffset) * kernels::kFreakScales *
                                 kernels::kFreakTurns * kernels::kFreakPoints;

cl::Program Program(const opencl::Lane& lane) {
  return lane.Program({"common/list.cl", "common/boxes.cl", "freak/types.h", "freak/freak.cl"});
}

class FreakPipeline final : public Pipeline {
 public:
  explicit FreakPipeline(PipelineContext& context)
      : context_(context),
        lane_(context.lane),
        screen_(Program(lane_), "freak_screen"),
        describe_(Program(lane_), "freak_describe") {}

  void Prepare(const PipelineJob& job) override {
    const auto& options = std::get<FreakOptions>(job.options.algorithm);
    batch_ = &job.batch;
    settings_ = {
        .scales_per_octave = float{kernels::kFreakScales} / static_cast<float>(options.octaves),
        .normalize_scale = options.normalize_scale,
        .normalize_orientation = options.normalize_orientation,
        .signed_angles = job.options.opencv_conventions,
        .detect_only = job.options.detect_only};
    UploadPattern(options);
    context_.integral.Build(job.batch);
    group_weights_.clear();
    if (job.supplied == nullptr) PrepareDetector(job, options);
  }

  // Its descriptors read the whole image, so a borrowed detector's bands are its own affair.
  void Detect(KeypointList& list, double threshold, size_t /*band*/) override {
    if (borrowed_ == nullptr) return fast_->Detect(list, static_cast<int>(threshold));
    for (size_t band = 0; band < borrowed_->Bands(); ++band) {
      if (band > 0) list.StartBand();
      borrowed_->Detect(list, threshold, band);
    }
  }

  void Screen(KeypointList& list) override {
    lane_.LaunchOn(list.images(), screen_,
                   lane_.Looping(lane_.tuning().group_size, 0, list.images()), batch_->table,
                   pattern_, settings_, list.counts(), list.keypoints(), list.capacity());
  }

  std::vector<double> GroupWeights() const override { return group_weights_; }

  void Describe(const Selection& selection, const opencl::Buffer& descriptors) override {
    lane_.Launch(describe_, {selection.count, lane_.tuning().orient_team},
                 context_.integral.sums()[selection.image],
                 kernels::IntegralPitch(batch_->size(selection.image).width), offsets_, pattern_,
                 settings_, selection.keypoints, selection.keys, descriptors);
  }

 private:
  void UploadPattern(const FreakOptions& options) {
    const std::tuple wanted(options.pattern_scale, options.octaves, options.pairs);
    if (uploaded_ == wanted) return;
    offsets_.Set(MakeOffsets(options));
    pattern_.Set(std::vector{MakePattern(options)});
    uploaded_ = wanted;
  }

  void PrepareDetector(const PipelineJob& job, const FreakOptions& options) {
    if (const auto detector = BorrowedDetector(options)) {
      detector_options_ = {.algorithm = *detector,
                           .min_features = job.options.min_features,
                           .detect_only = true,
                           .opencv_conventions = job.options.opencv_conventions};
      borrowed_ = &context_.pipeline(NameOf(*detector));
      borrowed_->Prepare(detector_job_.emplace(
          PipelineJob{job.batch, detector_options_, nullptr, job.max_scale_space_bytes}));
    } else {
      const auto& fast = std::get<FastOptions>(options.detector);
      borrowed_ = nullptr;
      if (!fast_) fast_.emplace(lane_);
      fast_->Prepare(job.batch, fast);
      group_weights_ = fast::Detector::LevelWeights(fast);
    }
  }

  PipelineContext& context_;
  opencl::Lane& lane_;
  opencl::Kernel screen_;
  opencl::Kernel describe_;
  opencl::Table offsets_{lane_};
  opencl::Table pattern_{lane_};
  std::optional<std::tuple<double, uint32_t, std::vector<uint32_t>>> uploaded_;

  std::optional<fast::Detector> fast_;
  Pipeline* borrowed_ = nullptr;  // SIFT's or SURF's, when it detects in place of fast_.
  ExtractOptions detector_options_;
  std::optional<PipelineJob> detector_job_;

  const Batch* batch_ = nullptr;
  kernels::FreakSettings settings_{};
  std::vector<double> group_weights_;
};

DeviceNeed Need(Size image, Size /*mask*/, const AlgorithmOptions& algorithm) {
  const auto* fast = std::get_if<FastOptions>(&std::get<FreakOptions>(algorithm).detector);
  return {.fixed_bytes = kOffsetsBytes + IntegralImage::Bytes(image) +
                         (fast != nullptr ? fast::Detector::DeviceBytes(image, *fast) : 0),
          .bytes_a_candidate = fast::Detector::kCandidateBytes,
          .describes_as_found = true};
}

}  // namespace

Algorithm MakeAlgorithm() {
  return {
      .defaults = FreakOptions(),
      .variants = {FreakOptions{.pattern_scale = 4, .normalize_orientation = false}},
      .descriptor_format =
          [](const AlgorithmOptions&) {
            return DescriptorFormat{DescriptorType::kBinary, kernels::kFreakDescriptorBytes};
          },
      .thresholds =
          [](const AlgorithmOptions& options) {
            return fast::Thresholds(
                std::get<FastOptions>(std::get<FreakOptions>(options).detector).threshold);
          },
      .device_need = Need,
      .weight = [](const AlgorithmOptions&) { return 0.5; },  // With FAST.
      .make_pipeline = MakePipeline<FreakPipeline>,
  };
}

}  // namespace fovea::freak
