#pragma once

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "fovea/pipeline/admission.h"
#include "fovea/pipeline/pace.h"
#include "fovea/pipeline/plan.h"
#include "fovea/pipeline/request.h"
#include "fovea/pool/fair_queue.h"
#include "fovea/pool/pool.h"

namespace fovea::server {

struct Timings {
  Seconds decode{};
  Seconds queue{};  // Waiting for a decoding thread and for a device.
  Seconds compute{};
};

// The answer to one request: an error, or else features and how they came about.
struct Outcome {
  std::unique_ptr<Ticket> ticket;  // Keep the outcome until its last byte has been sent.
  std::string id;
  std::optional<Error> error;
  Features features;
  Size size;
  int exif_orientation = 1;
  ExtractOptions options;
  bool readable = false;
  std::string device;
  Timings timings;
  std::vector<std::string> warnings;
};

struct PipelineSettings {
  Limits limits;
  size_t host_budget_bytes = size_t{1} << 30;
  Seconds max_queue_wait{5};
  size_t decode_threads = 1;
  pool::PoolSettings pool;
};

// A pool::Job's patience for this much work.
double PatienceFor(double weighted_pixels);

// The way of an admitted image: a decoding thread, then the pool. Callers reach it through a
// Session.
//
// Any thread may call it, and it must outlive its sessions and their outcomes.
class Pipeline {
 public:
  using Deliver = std::function<void(Outcome)>;

  explicit Pipeline(const PipelineSettings& settings);
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  ~Pipeline();

  const Limits& limits() const { return limits_; }
  size_t device_limit_bytes() const { return pool_.largest_budget_bytes(); }
  Admission& admission() { return admission_; }
  const Admission& admission() const { return admission_; }
  pool::Pool& pool() { return pool_; }
  const pool::Pool& pool() const { return pool_; }
  Pace& match_pace() { return match_pace_; }
  size_t queued_for_decoding() const;

  // Throws Error(kLimitExceeded) if the plan could never be admitted or run.
  Cost CostOf(const Plan& plan) const;

  // Calls `deliver` exactly once, on any thread. The ticket must have been granted.
  void Start(std::shared_ptr<const pool::Caller> caller, Request request, const Plan& plan,
             std::unique_ptr<Ticket> ticket, Deliver deliver);

  // Ends the caller's queued images now; one that is on a device runs to its end.
  void Cancel(pool::Caller& caller);

 private:
  struct Task;

  void DecodeUntilStopped();
  pool::Job Decode(Task& task);
  void Finish(Task& task, pool::Completion completion);

  const Limits limits_;
  Admission admission_;
  Pace decode_pace_;
  Pace compute_pace_;
  Pace match_pace_;
  pool::Pool pool_;

  mutable std::mutex mutex_;
  std::condition_variable queued_;
  pool::FairQueue<std::shared_ptr<Task>> queue_;
  bool stopping_ = false;
  std::vector<std::thread> decoders_;
};

}  // namespace fovea::server
