#include "fovea/extract/extractor.h"

#include <fmt/core.h>

#include <algorithm>
#include <exception>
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
#include "fovea/extract/self_test.h"
#include "fovea/extract/work.h"
#include "fovea/jpeg/self_test.h"
#include "fovea/opencl/lane.h"

namespace fovea {
namespace {

Workload WorkloadOf(const ExtractInput& input) {
  return {input.full_size(),
          input.image.depth,
          input.mask.has_value(),
          input.keypoints ? input.keypoints->keypoints.size() : 0,
          input.reduction ? input.reduction->factor : 1,
          input.jpeg ? JpegDecoder::DeviceBytes(*input.jpeg) : 0};
}

// Images that share their launches, and their results so far.
struct Request {
  std::span<const ExtractInput> inputs;
  const ExtractOptions& options;
  const ExtractControl& control;
  std::span<std::optional<ExtractResult>> results;
  size_t first_image = 0;   // The number by which `control` knows the first.
  size_t least_listed = 0;  // Set once a list has overflowed.

  MemoryPlan Plan(const opencl::Lane& lane) const {
    const size_t limit_bytes = inputs.size() == 1 ? control.device_limit_bytes : kNoMemoryLimit;
    return PlanMemory(WorkloadOf(inputs[0]), options, least_listed, limit_bytes, lane);
  }
};

// Thrown when a longer list needs memory that the scale space has taken.
struct StartAgain : std::exception {};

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
  void Extract(Request& request) {
    const std::span<const ExtractInput> inputs = request.inputs;
    const ExtractOptions& options = request.options;
    const MemoryPlan memory = request.Plan(context_.lane);
    const ExtractInput& first = inputs.front();
    const Algorithm& algorithm = FindAlgorithm(NameOf(options.algorithm));
    Pipeline& pipeline = PipelineFor(NameOf(options.algorithm));
    const SuppliedKeypoints* supplied = first.keypoints ? &*first.keypoints : nullptr;

    as_found_ = memory.describes_as_found && inputs.size() == 1;
    const Batch batch = images_.Upload(inputs, options.max_size, algorithm.reads_floats);
    double row_samples = 0;
    for (const ExtractInput& input : inputs)
      row_samples = std::max(row_samples, RowSamples(input.full_size(), options, supplied));
    const PipelineJob job = {batch, options, supplied, memory.scale_space_bytes, row_samples};
    integral_.Forget();
    pipeline.Prepare(job);
    selector_.Begin(job);
    const ThresholdRange range = ThresholdsOf(options.algorithm);
    std::vector<kernels::ListCounts> counts = FillLists(
        request, pipeline, job, batch.all(), range.given,
        supplied ? supplied->keypoints.size()
                 : std::max(request.least_listed, batch.Most(KeypointList::UsualCapacity)));

    const size_t wanted = job.supplied || range.given <= range.lowest ? 0 : LeastFeatures(options);
    std::vector<size_t> too_few;  // They come last, since a list that grows loses the others.
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (const std::optional<JpegDecline> decline = images_.DeclineOf(i)) {
        request.results[i] = *decline;
      } else if (counts[i].admitted + counts[i].passed_over < wanted) {
        too_few.push_back(i);
      } else {
        request.results[i] = Conclude(request, i, pipeline, job, counts[i]);
      }
    }
    for (const size_t i : too_few) {
      const double lowered = LowerThreshold(range, wanted, [&](double threshold) {
        counts[i] =
            FillLists(request, pipeline, job, opencl::Images::Only(i), threshold, list_.capacity())
                .front();
        return counts[i].admitted + counts[i].passed_over;
      });
      ExtractResult& result =
          request.results[i].emplace(Conclude(request, i, pipeline, job, counts[i]));
      if (auto* features = std::get_if<Features>(&result)) features->lowered_threshold = lowered;
    }
  }

 private:
  Pipeline& PipelineFor(std::string_view name) {
    std::unique_ptr<Pipeline>& pipeline = pipelines_[name];
    if (!pipeline) pipeline = FindAlgorithm(name).make_pipeline(context_);
    return *pipeline;
  }

  void Detect(Pipeline& pipeline, double threshold) {
    const size_t bands = pipeline.Bands();
    for (size_t band = 0; band < bands; ++band) {
      if (band > 0) list_.StartBand();
      pipeline.Detect(list_, threshold, band);
      if (!as_found_ || bands == 1) continue;
      // Describing its keypoints now saves building the band again.
      const uint32_t listed = list_.ReadCounts().front().keypoints;
      if (listed <= list_.capacity()) store_.Extend(list_, listed, list_.capacity(), pipeline);
    }
  }

  // If a list overflows, they are filled again with more room, so nothing is ever dropped.
  std::vector<kernels::ListCounts> FillLists(Request& request, Pipeline& pipeline,
                                             const PipelineJob& job, opencl::Images images,
                                             double threshold, size_t capacity) {
    while (true) {
      list_.Reset(images, capacity);
      store_.Reset(FormatOf(job.options).bytes());
      if (job.supplied) {
        selector_.Adopt(list_);
      } else {
        Detect(pipeline, threshold);
      }
      pipeline.Screen(list_);
      images_.RequestVerdicts();  // Ahead of the counts, which Admit may request.
      selector_.Admit(list_, pipeline);
      std::vector<kernels::ListCounts> counts = list_.ReadCounts();
      size_t needed = 0;
      for (size_t i = 0; i < counts.size(); ++i) {
        if (images_.DeclineOf(images.first + i)) continue;
        needed = std::max<size_t>({needed, counts[i].candidates, counts[i].keypoints});
      }
      if (needed <= list_.capacity()) return counts;
      capacity = needed + needed / 4;  // Later stages saw only part, and may need more.
      const MemoryPlan before = request.Plan(context_.lane);
      request.least_listed = capacity;
      if (request.Plan(context_.lane) != before) throw StartAgain();
    }
  }

  ExtractResult Conclude(const Request& request, size_t image, Pipeline& pipeline,
                         const PipelineJob& job, const kernels::ListCounts& counts) {
    const DescriptorFormat format = FormatOf(job.options);
    if (counts.admitted == 0)
      return Features{.descriptor_format = format, .found_count = counts.passed_over};
    const Selection selection = selector_.Select(list_, image, counts);
    if (request.control.approve) {
      try {
        request.control.approve(
            request.first_image + image, selection.count,
            Selector::ResultBytes(selection.count, format, job.supplied != nullptr,
                                  pipeline.AffineFrames() != nullptr));
      } catch (const Error& error) {
        context_.lane.Finish();
        return error;
      }
    }
    if (as_found_) store_.Extend(list_, counts.keypoints, counts.keypoints, pipeline);
    const auto describe = [&](const Selection& part, const opencl::Buffer& descriptors) {
      as_found_ ? store_.Fetch(part, descriptors) : pipeline.Describe(part, descriptors);
    };
    Features features = selector_.Collect(selection, describe, pipeline.AffineFrames(), format,
                                          as_found_ || pipeline.DescribesInParts());
    features.found_count = counts.admitted + counts.passed_over;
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

void Check(std::span<const ExtractInput> inputs, const ExtractOptions& options) {
  Validate(options);
  for (const ExtractInput& input : inputs) Validate(input);
  RequireBuilt(options);
}

bool IsOneBatch(std::span<const ExtractInput> inputs) {
  const auto like_first = [&](const ExtractInput& input) {
    return CanShareLaunches(input, inputs[0]);
  };
  return inputs.size() <= opencl::kMostImages && std::ranges::all_of(inputs.subspan(1), like_first);
}

Features ValueOf(ExtractResult result) {
  if (const auto* error = std::get_if<Error>(&result)) throw *error;
  if (const auto* decline = std::get_if<JpegDecline>(&result)) {
    throw Error(Reason::kUnsupportedFormat,
                fmt::format("the device declined the JPEG ({}); give it to image::Decode",
                            NameOf(*decline)));
  }
  return std::get<Features>(std::move(result));
}

}  // namespace

bool CanDecodeJpeg(const opencl::DeviceInfo& device) { return JpegDecoder::RunsOn(device); }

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

  // Fills in the request's results, or returns the Error that kept it from finishing.
  std::optional<Error> Run(Request request) {
    lane.SetCheckpoint(request.control.checkpoint);
    std::optional<Error> failure;
    try {
      Check(request.inputs, request.options);
      UseTrustedKernels(request.options);
      if (!DeclineUntrustedJpegs(request)) {
        while (!TryToExtract(request)) continue;
      }
    } catch (const cl::Error& error) {
      failure = opencl::Translate(error, lane.device().info().name);
    } catch (const Error& error) {
      failure = error;
    }
    lane.SetCheckpoint(nullptr);
    return failure;
  }

  void UseTrustedKernels(const ExtractOptions& options) {
    const opencl::Tuning& trusted = TrustedTuning(lane.device(), SelfTestsFor(options.algorithm));
    if (trusted == lane.tuning()) return;
    workspace.reset();
    lane.Retune(trusted);
  }

  // Whether it declined any. The other images are then left to run alone.
  bool DeclineUntrustedJpegs(const Request& request) const {
    bool declined = false;
    for (size_t i = 0; i < request.inputs.size(); ++i) {
      if (!request.inputs[i].jpeg || Passes(lane.device(), lane.tuning(), JpegSelfTest())) continue;
      request.results[i] = JpegDecline::kSelfTest;
      declined = true;
    }
    return declined;
  }

  bool TryToExtract(Request& request) {
    try {
      if (!workspace) workspace.emplace(lane);
      workspace->Extract(request);
      return true;
    } catch (const StartAgain&) {
      Recover();
      return false;
    } catch (...) {
      Recover();
      throw;
    }
  }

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
  return ValueOf(ExtractEach({&input, 1}, options, {device_limit_bytes}).front());
}

size_t Extractor::MostTogether(const ExtractInput& input, const ExtractOptions& options) const {
  return fovea::MostTogether(input.full_size(), options, impl_->lane.tuning());
}

std::vector<Features> Extractor::ExtractTogether(std::span<const ExtractInput> inputs,
                                                 const ExtractOptions& options) {
  if (inputs.empty()) return {};
  if (!IsOneBatch(inputs)) {
    throw Error(Reason::kInternal, "these images cannot share their launches");
  }
  std::vector<Features> features(inputs.size());
  std::ranges::transform(ExtractEach(inputs, options), features.begin(), ValueOf);
  return features;
}

std::vector<ExtractResult> Extractor::ExtractEach(std::span<const ExtractInput> inputs,
                                                  const ExtractOptions& options,
                                                  const ExtractControl& control) {
  std::vector<std::optional<ExtractResult>> results(inputs.size());
  std::optional<Error> failure;
  if (inputs.size() > 1 && IsOneBatch(inputs)) {
    failure = impl_->Run({inputs, options, control, results});
  }
  // Any of the images may have caused a failure, so those that are left go alone.
  std::vector<ExtractResult> each;
  each.reserve(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!results[i] && (!failure || failure->reason() != Reason::kDeviceFault)) {
      failure = impl_->Run({inputs.subspan(i, 1), options, control, {&results[i], 1}, i});
    }
    each.push_back(results[i] ? std::move(*results[i]) : ExtractResult(*failure));
    if (auto* found = std::get_if<Features>(&each.back())) {
      found->descriptor_kind = DescriptorKind(options);
    }
  }
  return each;
}

void Extractor::SelfTest(const AlgorithmOptions& algorithm) {
  RequireRight(impl_->lane.device().info(), NameOf(algorithm), QuickCheck(*this, algorithm));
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
