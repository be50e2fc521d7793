#include "fovea/pipeline/pipeline.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <tuple>
#include <utility>

namespace fovea::server {
namespace {

// A small CPU's paces, so that a new server errs towards a short queue.
constexpr Seconds kFirstDecodePace{10e-9};
constexpr Seconds kFirstComputePace{200e-9};

// The pool's timeout is for images up to this size, and grows in proportion beyond it.
constexpr double kOrdinaryPixels = 16e6;

// What a device reads.
struct Input {
  GreyImage image;
  std::optional<GreyImage> mask;
  std::optional<KeypointColumns> keypoints;
};

AdmissionSettings AdmissionFor(const PipelineSettings& settings) {
  size_t lanes = 0;
  for (const pool::Member& member : settings.pool.members) lanes += member.lanes;
  return {settings.host_budget_bytes, settings.max_queue_wait, settings.pool.max_queued_jobs,
          lanes};
}

size_t BytesOf(const Features& features) {
  return features.keypoints.size_bytes() + features.octaves.size_bytes() +
         features.class_ids.size_bytes() + features.source_indices.size_bytes() +
         features.affine_frames.size_bytes() + features.descriptors.size_bytes();
}

}  // namespace

double PatienceFor(double weighted_pixels) {
  return std::max(1.0, weighted_pixels / kOrdinaryPixels);
}

struct Pipeline::Task {
  std::shared_ptr<const pool::Caller> caller;
  std::optional<Request> request;  // Until it is decoded.
  Plan plan;
  Deliver deliver;
  Outcome outcome;
  Clock::time_point admitted = Clock::now();
  size_t least_features = 0;  // What min_features asks of the detector.
};

Pipeline::Pipeline(const PipelineSettings& settings)
    : limits_(settings.limits),
      admission_(AdmissionFor(settings)),
      decode_pace_(kFirstDecodePace),
      compute_pace_(kFirstComputePace),
      match_pace_(kFirstComputePace),
      pool_(settings.pool) {
  while (decoders_.size() < settings.decode_threads) {
    decoders_.emplace_back(&Pipeline::DecodeUntilStopped, this);
  }
}

Pipeline::~Pipeline() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  queued_.notify_all();
  for (std::thread& decoder : decoders_) decoder.join();
}

size_t Pipeline::queued_for_decoding() const {
  const std::lock_guard lock(mutex_);
  return queue_.size();
}

Cost Pipeline::CostOf(const Plan& plan) const {
  if (plan.host_bytes > admission_.work_bytes()) {
    throw Error(Reason::kLimitExceeded,
                fmt::format("the image needs {} MiB of host memory but at most {} MiB can be had; "
                            "send a smaller one, or raise the server's --host-memory",
                            (plan.host_bytes >> 20) + 1, admission_.work_bytes() >> 20));
  }
  pool_.RequireRoom(plan.device_bytes);
  // The stages overlap, so the slower one sets the rate.
  const size_t lanes = std::max<size_t>(1, pool_.healthy_lanes());
  return {plan.host_bytes, std::max(decode_pace_.Predict(plan.decoded_pixels) / decoders_.size(),
                                    compute_pace_.Predict(plan.weighted_pixels) / lanes)};
}

void Pipeline::Start(std::shared_ptr<const pool::Caller> caller, Request request, const Plan& plan,
                     std::unique_ptr<Ticket> ticket, Deliver deliver) {
  const uint64_t caller_id = caller->id();
  Outcome outcome{.ticket = std::move(ticket),
                  .id = std::move(request.id),
                  .options = request.options,
                  .readable = request.readable};
  auto task = std::make_shared<Task>(
      Task{std::move(caller), std::move(request), plan, std::move(deliver), std::move(outcome)});
  {
    const std::lock_guard lock(mutex_);
    queue_.Push(caller_id, std::move(task));
  }
  queued_.notify_one();
}

void Pipeline::Cancel(pool::Caller& caller) {
  caller.Cancel();
  std::unique_lock lock(mutex_);
  const auto tasks = queue_.Remove(caller.id());
  lock.unlock();
  for (const auto& task : tasks) Finish(*task, {Error(Reason::kCancelled, "the caller cancelled")});
  pool_.Withdraw(caller);
}

void Pipeline::DecodeUntilStopped() {
  // Decoders fill every core. The threads of sockets and lanes work in short bursts, and decoders
  // run dry if those must queue behind them. On Linux a thread has its own priority.
  constexpr int kNiceness = 5;
  std::ignore = nice(kNiceness);
  while (true) {
    std::unique_lock lock(mutex_);
    queued_.wait(lock, [&] { return stopping_ || queue_.size() != 0; });
    const std::shared_ptr<Task> task = queue_.Pop().value_or(nullptr);
    lock.unlock();
    if (!task) return;
    try {
      pool_.Submit(Decode(*task),
                   [this, task](pool::Completion done) { Finish(*task, std::move(done)); });
    } catch (const std::exception&) {
      Finish(*task, {pool::CurrentError()});
    }
  }
}

pool::Job Pipeline::Decode(Task& task) {
  if (const std::optional<Error> gone = task.caller->WhyGone()) throw Error(*gone);
  Request request = std::exchange(task.request, std::nullopt).value();
  const DecodeOptions& options = request.options.decode;
  const HostAllocator allocate = [this](size_t bytes) { return pool_.AllocateHost(bytes); };

  const Clock::time_point start = Clock::now();
  image::Decoded decoded = image::Decode(request.image.source(), options, limits_.image, allocate,
                                         request.options.max_size);
  auto input = std::make_shared<Input>(
      Input{.image = std::move(decoded.image), .keypoints = std::move(request.keypoints)});
  if (request.mask) {
    input->mask = image::DecodeMask(request.mask->source(), options, limits_.image, allocate);
  }
  task.outcome.timings.decode = Clock::now() - start;
  decode_pace_.Observe(task.plan.decoded_pixels, task.outcome.timings.decode);
  task.outcome.exif_orientation = decoded.exif_orientation;
  task.outcome.warnings = std::move(decoded.warnings);
  task.least_features = input->keypoints ? 0 : LeastFeatures(request.options);

  pool::Job job{.caller = task.caller,
                .input = {.image = input->image.view(), .reduction = decoded.reduction},
                .input_storage = input,
                .options = std::move(request.options),
                .device_bytes = task.plan.device_bytes,
                .patience = PatienceFor(task.plan.weighted_pixels)};
  if (const auto& mask = input->mask) job.input.mask = mask->view();
  if (const auto& keypoints = input->keypoints) job.input.keypoints = keypoints->view();
  task.outcome.size = job.input.full_size();
  return job;
}

void Pipeline::Finish(Task& task, pool::Completion completion) {
  task.request.reset();
  Outcome& outcome = task.outcome;
  Timings& timings = outcome.timings;
  timings.compute = completion.compute;
  timings.queue = Clock::now() - task.admitted - timings.decode - timings.compute;
  outcome.device = std::move(completion.device);
  if (auto* features = std::get_if<Features>(&completion.result)) {
    compute_pace_.Observe(task.plan.weighted_pixels, completion.compute);
    outcome.features = std::move(*features);
    if (outcome.features.found_count < task.least_features) {
      outcome.warnings.push_back(fmt::format(
          "min_features asks for {} features, but even the lowest threshold finds only {}",
          task.least_features, outcome.features.found_count));
    }
  } else {
    outcome.error = std::get<Error>(completion.result);
  }
  outcome.ticket->KeepOnly(BytesOf(outcome.features));
  task.deliver(std::move(outcome));
}

}  // namespace fovea::server
