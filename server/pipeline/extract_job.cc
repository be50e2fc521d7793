#include "fovea/pipeline/extract_job.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <optional>
#include <span>
#include <tuple>
#include <utility>

#include "fovea/pipeline/extract_task.h"
#include "fovea/pipeline/plan.h"

namespace fovea::server {
namespace {

// Staging this many bytes of a JPEG takes as long as decoding a pixel.
constexpr double kStagedBytesPerPixel = 32;
constexpr size_t kMostBytesStagedAtOnce = size_t{4} << 20;  // Half a millisecond.

// What a device reads.
struct Input {
  HostBlock image;  // Its pixels, or a staged JPEG.
  std::optional<GreyImage> mask;
  std::shared_ptr<const KeypointColumns> keypoints;
};

// Hides in `mask` what another of its size hides.
void Intersect(GreyImage& mask, const GreyImage& other) {
  const std::span pixels(mask.pixels.get(), mask.size.pixels());
  std::ranges::transform(pixels, std::span(other.pixels.get(), pixels.size()), pixels.begin(),
                         [](std::byte a, std::byte b) { return b == std::byte{0} ? b : a; });
}

size_t BytesOf(const Features& features) {
  return features.keypoints.size_bytes() + features.octaves.size_bytes() +
         features.class_ids.size_bytes() + features.source_indices.size_bytes() +
         features.affine_frames.size_bytes() + features.descriptors.size_bytes();
}

// Only the picture tells how many keypoints it has. This holds their number to the limits, and
// takes more memory for them if the estimate was too low. It is called on the lane's thread.
struct ResultCheck {
  void Approve(size_t rows, size_t result_bytes) {
    CheckWork(size, EstimateWork(size, options, nullptr, rows), limits);
    const size_t bytes = input_bytes + result_bytes;
    if (bytes <= planned_bytes) return;
    RequireMemory(fmt::format("the result of {} features", rows), "host", bytes, most_bytes,
                  "keep fewer with max_features");
    if (const auto held = ticket.lock(); held && held->TryGrow(bytes)) return;
    lacked_bytes = bytes;
    throw Overloaded();
  }

  Size size;
  ExtractOptions options;
  Limits limits;
  size_t input_bytes = 0;
  size_t planned_bytes = 0;
  size_t most_bytes = 0;
  std::weak_ptr<Ticket> ticket;
  std::atomic<size_t> lacked_bytes = 0;  // In all, if they could not be had at once.
};

class ExtractJob final : public Job {
 public:
  ExtractJob(Origin origin, Request request) : Job(std::move(origin), std::move(request.id)) {
    const pool::Member& largest = stages().pool.largest_member();
    const Plan plan = MakePlan(request, stages().limits, largest.planning_bytes());
    RequireMemory("the image", "host", plan.host_bytes, stages().admission.work_bytes(),
                  "send a smaller one");
    RequireMemory("the image", "device", plan.device_bytes, largest.budget_bytes,
                  "shrink it with max_size");
    if (plan.header.format == "jpeg") route_ = stages().jpegs.Choose(plan.header);
    if (on_device() && (plan.staged_host_bytes > stages().admission.work_bytes() ||
                        plan.staged_device_bytes > largest.budget_bytes)) {
      route_ = kRouteAfterError;
    }
    sure_work_ = plan.sure_pixels;
    decoded_pixels_ = plan.decoded_pixels;
    staged_pixels_ = decoded_pixels_ - static_cast<double>(plan.header.size.pixels()) +
                     static_cast<double>(request.image.data.size()) / kStagedBytesPerPixel;
    SetCost({on_device() ? plan.staged_host_bytes : plan.host_bytes,
             on_device() ? plan.staged_device_bytes : plan.device_bytes, plan.weighted_pixels,
             stages().extracting.Predict(plan.weighted_pixels)},
            DecodingTime());
    if (request.keypoints && plan.drops_octaves) request.keypoints->octaves.clear();
    request_ = std::move(request);
  }

  size_t request_bytes() const override { return request_.bytes(); }

 private:
  bool on_device() const { return route_ && route_->on_device(); }

  Seconds DecodingTime() const {
    return stages().decoding.Predict(on_device() ? staged_pixels_ : decoded_pixels_);
  }

  void Run() override {
    if (request_.keypoints) {
      keypoints_ = std::make_shared<KeypointColumns>(*std::exchange(request_.keypoints, {}));
    }
    // A copy is little slower than waking a thread for it, and holds up nobody on an idle server.
    const image::Source source = request_.image.source();
    const bool only_copies =
        on_device() ||
        (source.raw && source.raw->format == image::PixelFormat::kGray8 &&
         !request_.image.shared.empty() && !request_.options.decode.stretch_contrast);
    if (only_copies && !request_.mask && source.data.size() <= kMostBytesStagedAtOnce &&
        stages().admission.usage().reserved_bytes <= cost().host_bytes) {
      return Prepare();
    }
    QueueForDecoding();
  }

  void QueueForDecoding() {
    stages().decoders.Submit(caller(), DecodingTime() <= pool::kShortTask,
                             [this, self = shared_from_this()] { Prepare(); });
  }

  void Prepare() {
    std::optional<JpegDecline> decline;
    try {
      decline = MakeTask();
    } catch (const std::exception&) {
      return on_device() ? FallBack(kRouteAfterError) : End({{.error = pool::CurrentError()}});
    }
    decline ? FallBack({NameOf(*decline)}) : SubmitCopy();
  }

  void FallBack(JpegRoute route) {
    if (const std::optional<Error> gone = caller().WhyGone()) return End({{.error = gone}});
    task_ = {};
    route_ = route;
    QueueForDecoding();
  }

  // Stages or decodes the image, and decodes its mask.
  std::optional<JpegDecline> MakeTask() {
    const std::function<void()> checkpoint = [this] {
      if (const std::optional<Error> gone = caller().WhyGone()) throw Error(*gone);
    };
    checkpoint();
    image::Limits limits = stages().limits.image;
    limits.checkpoint = &checkpoint;
    const ExtractOptions& options = request_.options;
    ExtractTask task;
    task.placement = stages().pool.Place(cost());
    const HostAllocator allocate = [&](size_t bytes) {
      return pool::AllocateHost(task.placement, bytes);
    };
    const auto input = std::make_shared<Input>(Input{.keypoints = keypoints_});
    ImageResult result = {.options = options, .readable = request_.readable};

    const Clock::time_point start = Clock::now();
    const image::Source source = request_.image.source();
    if (on_device()) {
      const auto staging = image::Stage(source, options.decode, limits, allocate, options.max_size);
      if (const auto* decline = std::get_if<JpegDecline>(&staging)) return *decline;
      const auto& staged = std::get<image::Staged>(staging);
      input->image = staged.memory;
      task.input = staged.input();
      result.exif_orientation = staged.exif_orientation;
    } else {
      image::Decoded decoded =
          image::Decode(source, options.decode, limits, allocate, options.max_size);
      input->image = decoded.image.pixels;
      input->mask = decoded.mask;
      task.input = {.image = decoded.image.view(), .reduction = decoded.reduction};
      result.exif_orientation = decoded.exif_orientation;
      result.warnings = std::move(decoded.warnings);
    }
    if (request_.mask) {
      GreyImage mask = image::DecodeMask(request_.mask->source(), options.decode, limits, allocate);
      if (input->mask) Intersect(mask, *input->mask);
      input->mask = std::move(mask);
    }
    if (input->mask) task.input.mask = input->mask->view();
    const Seconds time = Clock::now() - start;
    outcome().timings.decode += time;
    if (!on_device()) stages().decoding.Observe(decoded_pixels_, time);

    if (keypoints_) task.input.keypoints = keypoints_->view();
    task.input_storage = input;
    task.options = options;
    result.size = task.input.full_size();
    outcome().image = std::move(result);
    if (!keypoints_) CheckResultOf(task);
    task_ = std::move(task);
    if (!on_device()) ReleaseFiles();
    return std::nullopt;
  }

  // Assigning an empty string would keep its memory.
  void ReleaseFiles() { std::ignore = std::exchange(request_, {}); }

  void CheckResultOf(ExtractTask& task) {
    const ExtractInput& input = task.input;
    const size_t input_bytes = input.image.bytes() + input.mask.value_or(GreyView()).bytes() +
                               (input.jpeg ? request_.bytes() + input.jpeg->bytes.size() : 0);
    check_ = std::make_shared<ResultCheck>(task.input.full_size(), task.options, stages().limits,
                                           input_bytes, cost().host_bytes,
                                           stages().admission.work_bytes(), outcome().ticket);
    task.approve = [check = check_](size_t rows, size_t bytes) { check->Approve(rows, bytes); };
  }

  // The job keeps its own, in case the result turns out to need more memory than is free.
  void SubmitCopy() { Submit(std::make_shared<ExtractTask>(task_)); }

  void OnCompletion(pool::Completion completion) override {
    const size_t lacked_bytes = check_ ? check_->lacked_bytes.exchange(0) : 0;
    const std::optional<Error>& error = completion.result.error;
    if (const auto* decline = std::any_cast<JpegDecline>(&completion.result.value)) {
      return FallBack({NameOf(*decline)});
    }
    if (on_device() && error &&
        (error->reason() == Reason::kLimitExceeded || error->reason() == Reason::kOutOfMemory)) {
      return FallBack(kRouteAfterError);
    }
    if (lacked_bytes != 0 && error && error->reason() == Reason::kOverloaded) {
      const std::shared_ptr<Ticket> ticket = outcome().ticket;
      const auto resume = [this, self = shared_from_this()] {
        outcome().ticket->state() == Ticket::State::kGranted ? SubmitCopy()
                                                             : End({{.error = Overloaded()}});
      };
      if (ticket->Grow(check_->input_bytes, lacked_bytes, resume)) return;
    }
    End(std::move(completion));
  }

  void End(pool::Completion completion) {
    task_ = {};  // Before the ticket stops counting them.
    keypoints_.reset();
    ReleaseFiles();
    if (route_) stages().jpegs.Count(*route_);
    Finish(std::move(completion));
  }

  size_t TakeResult(pool::Completion& completion) override {
    stages().extracting.Observe(sure_work_, completion.compute);
    ImageResult& result = outcome().image;
    result.features = std::any_cast<Features>(std::move(completion.result.value));
    const size_t least = check_ ? LeastFeatures(result.options) : 0;
    if (result.features.found_count < least) {
      result.warnings.push_back(fmt::format(
          "min_features asks for {} features, but even the lowest threshold finds only {}", least,
          result.features.found_count));
    }
    return BytesOf(result.features);
  }

  Request request_;                                   // Until it is known to be decoded.
  std::shared_ptr<const KeypointColumns> keypoints_;  // The request's, once the job has started.
  std::optional<JpegRoute> route_;                    // For a JPEG.
  double decoded_pixels_ = 0;  // The work of a decoding thread on each route.
  double staged_pixels_ = 0;
  double sure_work_ = 0;
  ExtractTask task_;
  std::shared_ptr<ResultCheck> check_;  // Unless the keypoints were supplied.
};

}  // namespace

std::shared_ptr<Job> MakeExtractJob(Origin origin, Request request) {
  return std::make_shared<ExtractJob>(std::move(origin), std::move(request));
}

}  // namespace fovea::server
