#include "fovea/extract/extractor.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string_view>

#include "fovea/common/image_stage.h"
#include "fovea/common/keypoint_list.h"
#include "fovea/common/pipeline.h"
#include "fovea/common/selector.h"
#include "fovea/common/threshold_search.h"
#include "fovea/extract/memory.h"
#include "fovea/extract/registry.h"
#include "fovea/opencl/lane.h"

namespace fovea {
namespace {

// The stages of one lane, with all the device memory that it holds.
class Workspace {
 public:
  explicit Workspace(opencl::Lane& lane)
      : images_(lane),
        list_(lane),
        selector_(lane),
        integral_(lane),
        context_{lane, integral_,
                 [this](std::string_view name) -> Pipeline& { return PipelineFor(name); }} {}

  Features Extract(const ExtractInput& input, const ExtractOptions& options,
                   size_t max_scale_space_bytes) {
    const Algorithm& algorithm = FindAlgorithm(NameOf(options.algorithm));
    Pipeline& pipeline = PipelineFor(NameOf(options.algorithm));
    const DescriptorFormat format = FormatOf(options);
    const SuppliedKeypoints* supplied = input.keypoints ? &*input.keypoints : nullptr;

    const Size working = WorkingSize(input.full_size(), options.max_size);

    const PipelineJob job = {
        images_.Upload(input.image, working, algorithm.reads_floats, input.reduction),
        images_.UploadMask(input.mask),
        FrameOf(input.full_size(), working),
        options,
        supplied,
        max_scale_space_bytes};
    integral_.Forget();
    pipeline.Prepare(job);
    selector_.Begin(job);
    const auto [counts, lowered_threshold] = FindEnough(pipeline, job);
    if (counts.admitted == 0)
      return {.descriptor_format = format, .lowered_threshold = lowered_threshold};

    const Selection selection = selector_.Select(list_, counts);
    const uint32_t part_rows =
        algorithm.describes_in_parts ? context_.lane.tuning().part_rows : selection.count;
    Features features = selector_.Collect(selection, pipeline, format, part_rows);
    features.found_count = counts.admitted;
    features.lowered_threshold = lowered_threshold;
    return features;
  }

 private:
  Pipeline& PipelineFor(std::string_view name) {
    std::unique_ptr<Pipeline>& pipeline = pipelines_[name];
    if (!pipeline) pipeline = FindAlgorithm(name).make_pipeline(context_);
    return *pipeline;
  }

  struct Found {
    kernels::ListCounts counts;
    std::optional<double> lowered_threshold;
  };

  Found FindEnough(Pipeline& pipeline, const PipelineJob& job) {
    const ThresholdRange range = ThresholdsOf(job.options.algorithm);
    const size_t wanted = job.supplied ? 0 : LeastFeatures(job.options);
    const size_t capacity =
        job.supplied ? job.supplied->keypoints.size() : KeypointList::UsualCapacity(job.image.size);
    Found found = {FillList(pipeline, job, range.given, capacity)};
    if (found.counts.admitted >= wanted || range.given <= range.lowest) return found;
    found.lowered_threshold = LowerThreshold(range, wanted, [&](double threshold) {
      found.counts = FillList(pipeline, job, threshold, list_.capacity());
      return found.counts.admitted;
    });
    return found;
  }

  // A list that overflows is filled again with more room, so nothing is ever dropped.
  kernels::ListCounts FillList(Pipeline& pipeline, const PipelineJob& job, double threshold,
                               size_t capacity) {
    while (true) {
      list_.Reset(capacity);
      if (job.supplied) {
        selector_.Adopt(list_);
      } else {
        pipeline.Detect(list_, threshold);
      }
      pipeline.Screen(list_);
      selector_.Admit(list_, pipeline.GroupWeights());
      const kernels::ListCounts counts = list_.ReadCounts();
      const size_t needed = std::max(counts.candidates, counts.keypoints);
      if (needed <= list_.capacity()) return counts;
      capacity = needed + needed / 4;  // Later stages saw only part, and may need more.
    }
  }

  ImageStage images_;
  KeypointList list_;
  Selector selector_;
  IntegralImage integral_;
  PipelineContext context_;
  std::map<std::string_view, std::unique_ptr<Pipeline>> pipelines_;
};

}  // namespace

class Extractor::Impl {
 public:
  Impl(const opencl::Device& device, Profiling profiling)
      : lane(device, profiling == Profiling::kOn) {}

  // After a failure the buffers may be half made, and commands may still be reading the input.
  void Recover() {
    lane.Abandon();
    workspace.reset();
  }

  opencl::Lane lane;
  std::optional<Workspace> workspace;
};

Extractor::Extractor(const opencl::Device& device, Profiling profiling) {
  try {
    impl_ = std::make_unique<Impl>(device, profiling);
  } catch (const cl::Error& error) {
    throw opencl::Translate(error, device.info().name);
  }
}

Extractor::Extractor(Extractor&&) noexcept = default;
Extractor& Extractor::operator=(Extractor&&) noexcept = default;
Extractor::~Extractor() = default;

Features Extractor::Extract(const ExtractInput& input, const ExtractOptions& options,
                            size_t device_limit_bytes) {
  Validate(options);
  Validate(input);
  RequireBuilt(options);
  const Workload workload = {input.full_size(), input.image.depth, input.mask.has_value(),
                             input.keypoints ? input.keypoints->keypoints.size() : 0,
                             input.reduction ? input.reduction->factor : 1};
  const size_t allowance =
      std::min<size_t>(ScaleSpaceAllowance(workload, options, device_limit_bytes),
                       impl_->lane.device().info().max_allocation_bytes);
  try {
    if (!impl_->workspace) impl_->workspace.emplace(impl_->lane);
    return impl_->workspace->Extract(input, options, allowance);
  } catch (const cl::Error& error) {
    impl_->Recover();
    throw opencl::Translate(error, impl_->lane.device().info().name);
  } catch (...) {
    impl_->Recover();
    throw;
  }
}

size_t Extractor::device_bytes() const { return impl_->lane.device_bytes(); }

void Extractor::ReleaseMemory() { impl_->workspace.reset(); }

std::vector<opencl::CommandTime> Extractor::TakeProfile() {
  try {
    return impl_->lane.TakeProfile();
  } catch (const cl::Error& error) {
    throw opencl::Translate(error, impl_->lane.device().info().name);
  }
}

}  // namespace fovea
