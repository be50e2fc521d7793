#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <tuple>

#include "fovea/load/measurement.h"
#include "fovea/load/sample.h"

namespace fovea::load {

// Adds samples up, and checks that an image keeps its features, from one run to the next too. Any
// thread may call it.
class Recorder {
 public:
  void Start(const Plan& plan, Clock::time_point start);
  void Add(const Sample& sample);
  void AddStartLag(Milliseconds lag);
  // Ends an interval of the timeline.
  void Mark(Clock::time_point now);
  Measurement Read(Clock::time_point now) const;

  // Over every run so far.
  Failures changed_features() const;

 private:
  // An image, a device model and a release: what the server promises the same bytes for.
  using Source = std::tuple<const Payload*, std::string, std::string>;

  void AddFailure(std::string_view code, const std::string& message);
  void AddSuccess(const Sample& sample);

  mutable std::mutex mutex_;
  std::map<Source, uint64_t> digests_;
  Failures changed_features_;
  Measurement measurement_;
  Clock::time_point start_;
  Clock::time_point interval_start_;
  Histogram interval_latency_;
  uint64_t interval_errors_ = 0;
};

}  // namespace fovea::load
