#include "fovea/load/recorder.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace fovea::load {
namespace {

Milliseconds TimeOf(const google::protobuf::Duration& time) {
  return Seconds(static_cast<double>(time.seconds())) + std::chrono::nanoseconds(time.nanos());
}

void Count(Failures& failures, const std::string& message) {
  if (failures.count++ == 0) failures.first_message = message;
}

}  // namespace

void Recorder::Start(const Plan& plan, Clock::time_point start) {
  const std::lock_guard lock(mutex_);
  measurement_ = {.plan = plan};
  start_ = interval_start_ = start;
  interval_latency_ = {};
  interval_errors_ = 0;
}

void Recorder::Add(const Sample& sample) {
  const std::lock_guard lock(mutex_);
  const std::string& name = sample.payload->name;
  if (!sample.error_code.empty()) {
    return AddFailure(sample.error_code, fmt::format("{}: {}", name, sample.error_message));
  }
  const v1::ResultHeader& header = sample.answer.header;
  const Source source = {sample.payload, header.device(), header.version()};
  if (digests_.try_emplace(source, sample.answer.digest).first->second == sample.answer.digest) {
    return AddSuccess(sample);
  }
  const std::string message =
      fmt::format("{} gave other features than before on {}", name, header.device());
  Count(changed_features_, message);
  AddFailure(kFeaturesChanged, message);
}

void Recorder::AddStartLag(Milliseconds lag) {
  const std::lock_guard lock(mutex_);
  measurement_.start_lag.Add(lag);
}

void Recorder::Mark(Clock::time_point now) {
  const std::lock_guard lock(mutex_);
  const double seconds = Seconds(now - interval_start_).count();
  if (seconds <= 0) return;
  measurement_.timeline.push_back(
      {.end = now - start_,
       .images_per_second = static_cast<double>(interval_latency_.count()) / seconds,
       .errors_per_second = static_cast<double>(interval_errors_) / seconds,
       .p50_ms = interval_latency_.PercentileMs(50),
       .p99_ms = interval_latency_.PercentileMs(99)});
  interval_start_ = now;
  interval_latency_ = {};
  interval_errors_ = 0;
}

Measurement Recorder::Read(Clock::time_point now) const {
  const std::lock_guard lock(mutex_);
  Measurement measurement = measurement_;
  measurement.elapsed = now - start_;
  return measurement;
}

Failures Recorder::changed_features() const {
  const std::lock_guard lock(mutex_);
  return changed_features_;
}

void Recorder::AddFailure(std::string_view code, const std::string& message) {
  Count(measurement_.errors_by_code[std::string(code)], message);
  ++interval_errors_;
}

void Recorder::AddSuccess(const Sample& sample) {
  const v1::ResultHeader& header = sample.answer.header;
  const Milliseconds latency = sample.finished - sample.due;
  const Milliseconds queue = TimeOf(header.timings().queue());
  const Milliseconds decode = TimeOf(header.timings().decode());
  const Milliseconds compute = TimeOf(header.timings().compute());
  const std::array<Milliseconds, kStageNames.size()> stages = {
      queue, decode, compute, std::max(latency - queue - decode - compute, Milliseconds(0))};
  for (size_t i = 0; i < stages.size(); ++i) measurement_.stages[i].Add(stages[i]);
  measurement_.latency.Add(latency);
  interval_latency_.Add(latency);
  measurement_.features += header.feature_count();
  measurement_.request_bytes += sample.payload->bytes;
  measurement_.result_bytes += sample.answer.bytes;
  ++measurement_.images_by_device[header.device()];
}

}  // namespace fovea::load
