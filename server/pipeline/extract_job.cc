#include "fovea/pipeline/extract_job.h"

#include <fmt/core.h>

#include <atomic>
#include <optional>
#include <utility>

#include "fovea/pipeline/extract_task.h"
#include "fovea/pipeline/plan.h"

namespace fovea::server {
namespace {

// What a device reads.
struct Input {
  GreyImage image;
  std::optional<GreyImage> mask;
  std::optional<KeypointColumns> keypoints;
};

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
    decoded_pixels_ = plan.decoded_pixels;
    SetCost({plan.host_bytes, plan.device_bytes, plan.weighted_pixels,
             stages().extracting.Predict(plan.weighted_pixels)},
            stages().decoding.Predict(decoded_pixels_));
    request_ = std::move(request);
  }

  size_t request_bytes() const override { return request_.bytes(); }

 private:
  void Run() override {
    const bool is_short = stages().decoding.Predict(decoded_pixels_) <= pool::kShortTask;
    stages().decoders.Submit(caller(), is_short, [this, self = shared_from_this()] {
      try {
        Decode(std::exchange(request_, {}));
      } catch (const std::exception&) {
        return Fail(pool::CurrentError());
      }
      SubmitCopy();
    });
  }

  void Decode(Request request) {
    if (const std::optional<Error> gone = caller().WhyGone()) throw Error(*gone);
    const Limits& limits = stages().limits;
    const ExtractOptions& options = request.options;
    ExtractTask task;
    task.placement = stages().pool.Place(cost());
    const HostAllocator allocate = [&](size_t bytes) {
      return pool::AllocateHost(task.placement, bytes);
    };

    const Clock::time_point start = Clock::now();
    image::Decoded decoded = image::Decode(request.image.source(), options.decode, limits.image,
                                           allocate, options.max_size);
    auto input = std::make_shared<Input>(
        Input{.image = std::move(decoded.image), .keypoints = std::move(request.keypoints)});
    if (request.mask) {
      input->mask =
          image::DecodeMask(request.mask->source(), options.decode, limits.image, allocate);
    }
    outcome().timings.decode = Clock::now() - start;
    stages().decoding.Observe(decoded_pixels_, outcome().timings.decode);

    task.input = {.image = input->image.view(), .reduction = decoded.reduction};
    if (const auto& mask = input->mask) task.input.mask = mask->view();
    if (const auto& keypoints = input->keypoints) task.input.keypoints = keypoints->view();
    task.input_storage = input;
    task.options = options;
    outcome().image = {.size = task.input.full_size(),
                       .exif_orientation = decoded.exif_orientation,
                       .options = options,
                       .readable = request.readable,
                       .warnings = std::move(decoded.warnings)};
    if (!input->keypoints) CheckResultOf(task);
    task_ = std::move(task);
  }

  void CheckResultOf(ExtractTask& task) {
    const size_t input_bytes =
        task.input.image.bytes() + task.input.mask.value_or(GreyView()).bytes();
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
    task_ = {};  // Before the ticket stops counting its pixels.
    Finish(std::move(completion));
  }

  size_t TakeResult(pool::Completion& completion) override {
    stages().extracting.Observe(cost().work, completion.compute);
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

  Request request_;  // Until it is decoded.
  double decoded_pixels_ = 0;
  ExtractTask task_;
  std::shared_ptr<ResultCheck> check_;  // Unless the keypoints were supplied.
};

}  // namespace

std::shared_ptr<Job> MakeExtractJob(Origin origin, Request request) {
  return std::make_shared<ExtractJob>(std::move(origin), std::move(request));
}

}  // namespace fovea::server
