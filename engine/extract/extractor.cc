#include "fovea/extract/extractor.h"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <string_view>
#include <utility>

#include "fovea/common/descriptor_store.h"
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
        store_(lane),
        integral_(lane),
        context_{lane, integral_,
                 [this](std::string_view name) -> Pipeline& { return PipelineFor(name); }} {}

  // The images share every launch until their keypoints are counted. Each then takes its own.
  std::vector<Features> Extract(std::span<const ExtractInput> inputs, const ExtractOptions& options,
                                const MemoryPlan& memory) {
    const ExtractInput& first = inputs.front();
    const Algorithm& algorithm = FindAlgorithm(NameOf(options.algorithm));
    Pipeline& pipeline = PipelineFor(NameOf(options.algorithm));
    const Size working = WorkingSize(first.full_size(), options.max_size);

    as_found_ = memory.describes_as_found && inputs.size() == 1;
    const auto describe_band = [&] {
      const uint32_t listed = list_.ReadCounts().front().keypoints;
      if (listed <= list_.capacity()) store_.Extend(list_, listed, list_.capacity(), pipeline);
    };

    context_.lane.Share(inputs.size());
    const PipelineJob job = {images_.Upload(inputs, working, algorithm.reads_floats),
                             images_.UploadMasks(inputs),
                             FrameOf(first.full_size(), working),
                             options,
                             first.keypoints ? &*first.keypoints : nullptr,
                             memory.scale_space_bytes,
                             as_found_ ? std::function(describe_band) : nullptr};
    integral_.Forget();
    pipeline.Prepare(job);
    selector_.Begin(job);
    const ThresholdRange range = ThresholdsOf(options.algorithm);
    std::vector<kernels::ListCounts> counts = FillLists(
        pipeline, job, range.given,
        job.supplied ? job.supplied->keypoints.size() : KeypointList::UsualCapacity(working));

    const size_t wanted = job.supplied || range.given <= range.lowest ? 0 : LeastFeatures(options);
    std::vector<Features> results(inputs.size());
    std::vector<size_t> too_few;  // They come last, since a list that grows loses the others.
    for (size_t i = 0; i < inputs.size(); ++i) {
      context_.lane.Focus(i);
      if (counts[i].admitted < wanted) {
        too_few.push_back(i);
      } else {
        results[i] = Conclude(algorithm, pipeline, job, counts[i]);
      }
    }
    for (const size_t i : too_few) {
      context_.lane.Focus(i);
      const double lowered = LowerThreshold(range, wanted, [&](double threshold) {
        counts[i] = FillLists(pipeline, job, threshold, list_.capacity()).front();
        return counts[i].admitted;
      });
      results[i] = Conclude(algorithm, pipeline, job, counts[i]);
      results[i].lowered_threshold = lowered;
    }
    return results;
  }

 private:
  Pipeline& PipelineFor(std::string_view name) {
    std::unique_ptr<Pipeline>& pipeline = pipelines_[name];
    if (!pipeline) pipeline = FindAlgorithm(name).make_pipeline(context_);
    return *pipeline;
  }

  // If a list overflows, they are filled again with more room, so nothing is ever dropped.
  std::vector<kernels::ListCounts> FillLists(Pipeline& pipeline, const PipelineJob& job,
                                             double threshold, size_t capacity) {
    while (true) {
      list_.Reset(capacity);
      store_.Reset(FormatOf(job.options).bytes());
      if (job.supplied) {
        selector_.Adopt(list_);
      } else {
        pipeline.Detect(list_, threshold);
      }
      pipeline.Screen(list_);
      selector_.Admit(list_, pipeline.GroupWeights());
      std::vector<kernels::ListCounts> counts = list_.ReadCounts();
      size_t needed = 0;
      for (const kernels::ListCounts& each : counts)
        needed = std::max<size_t>({needed, each.candidates, each.keypoints});
      if (needed <= list_.capacity()) return counts;
      capacity = needed + needed / 4;  // Later stages saw only part, and may need more.
    }
  }

  Features Conclude(const Algorithm& algorithm, Pipeline& pipeline, const PipelineJob& job,
                    const kernels::ListCounts& counts) {
    const DescriptorFormat format = FormatOf(job.options);
    if (counts.admitted == 0) return {.descriptor_format = format};
    const Selection selection = selector_.Select(list_, counts);
    if (as_found_) store_.Extend(list_, counts.keypoints, counts.keypoints, pipeline);
    const auto describe = [&](const Selection& part, const opencl::Buffer& descriptors) {
      as_found_ ? store_.Fetch(part, descriptors) : pipeline.Describe(part, descriptors);
    };
    const bool in_parts = as_found_ || algorithm.describes_in_parts;
    Features features =
        selector_.Collect(selection, describe, pipeline.AffineFrames(), format,
                          in_parts ? context_.lane.tuning().part_rows : selection.count);
    features.found_count = counts.admitted;
    return features;
  }

  ImageStage images_;
  KeypointList list_;
  Selector selector_;
  DescriptorStore store_;
  bool as_found_ = false;  // Whether this job uses it.
  IntegralImage integral_;
  PipelineContext context_;
  std::map<std::string_view, std::unique_ptr<Pipeline>> pipelines_;
};

Workload WorkloadOf(const ExtractInput& input) {
  return {input.full_size(), input.image.depth, input.mask.has_value(),
          input.keypoints ? input.keypoints->keypoints.size() : 0,
          input.reduction ? input.reduction->factor : 1};
}

}  // namespace

bool AreAlike(const ExtractInput& a, const ExtractInput& b) {
  const auto shape = [](const GreyView& view) { return std::pair(view.size, view.depth); };
  return shape(a.image) == shape(b.image) && a.reduction == b.reduction &&
         shape(a.mask.value_or(GreyView())) == shape(b.mask.value_or(GreyView())) && !a.keypoints &&
         !b.keypoints;
}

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
  return Run({&input, 1}, options, device_limit_bytes).front();
}

size_t Extractor::MostTogether(const ExtractInput& input, const ExtractOptions& options) const {
  const size_t pixels = WorkingSize(input.full_size(), options.max_size).pixels();
  const size_t most = impl_->lane.tuning().shared_pixels / std::max<size_t>(pixels, 1);
  return std::clamp<size_t>(most, 1, opencl::Lane::kMostImages);
}

std::vector<Features> Extractor::ExtractTogether(std::span<const ExtractInput> inputs,
                                                 const ExtractOptions& options) {
  if (inputs.empty()) return {};
  const auto like_first = [&](const ExtractInput& input) { return AreAlike(input, inputs[0]); };
  if (inputs.size() > opencl::Lane::kMostImages ||
      !std::ranges::all_of(inputs.subspan(1), like_first)) {
    throw Error(Reason::kInternal, "these images cannot share their launches");
  }
  return Run(inputs, options, kNoMemoryLimit);
}

std::vector<Features> Extractor::Run(std::span<const ExtractInput> inputs,
                                     const ExtractOptions& options, size_t device_limit_bytes) {
  Validate(options);
  for (const ExtractInput& input : inputs) Validate(input);
  RequireBuilt(options);
  const MemoryPlan memory =
      PlanMemory(WorkloadOf(inputs[0]), options, device_limit_bytes, impl_->lane.context());
  try {
    if (!impl_->workspace) impl_->workspace.emplace(impl_->lane);
    return impl_->workspace->Extract(inputs, options, memory);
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
