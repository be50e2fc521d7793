// What a run is asked to do, and what it found.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fovea/load/histogram.h"

namespace fovea::load {

// Codes for the failures that gRPC has none for.
inline constexpr std::string_view kFeaturesChanged = "FEATURES_CHANGED";
inline constexpr std::string_view kMalformed = "MALFORMED";
inline constexpr std::string_view kNotSent = "NOT_SENT";

// "other" is the rest of the latency: the network, gRPC and any wait to be admitted.
inline constexpr auto kStageNames =
    std::to_array<std::string_view>({"queue", "decode", "compute", "other"});

struct Plan {
  // Open loop: images a second, evenly spaced whatever the server does. Unset is a closed loop.
  std::optional<double> rate;
  // Closed loop: images in flight, each followed at once by another.
  unsigned concurrency = 1;
  // How long images are started for. The run then waits for those in flight.
  Seconds duration{10};

  // How many an open loop starts.
  uint64_t images() const { return std::max(1LL, std::llround(*rate * duration.count())); }
};

struct Failures {
  uint64_t count = 0;
  std::string first_message;
};

// What finished in about a second of a run.
struct Interval {
  Seconds end{};
  double images_per_second = 0;
  double errors_per_second = 0;
  double p50_ms = 0;
  double p99_ms = 0;
};

struct Measurement {
  Plan plan;
  Seconds elapsed{};  // Until the last answer, and at least the plan's duration unless cut short.

  // Of the images that succeeded.
  Histogram latency;
  std::array<Histogram, kStageNames.size()> stages;
  uint64_t features = 0;
  uint64_t request_bytes = 0;
  uint64_t result_bytes = 0;
  std::map<std::string, uint64_t> images_by_device;

  std::map<std::string, Failures, std::less<>> errors_by_code;
  Histogram start_lag;  // How late the tester itself started each image of an open loop.
  std::vector<Interval> timeline;
  Seconds tester_cpu{};
  std::optional<Seconds> server_cpu;

  uint64_t images() const { return latency.count(); }
  uint64_t errors() const {
    uint64_t total = 0;
    for (const auto& [code, failures] : errors_by_code) total += failures.count;
    return total;
  }
  double PerSecond(double amount) const {
    return elapsed.count() > 0 ? amount / elapsed.count() : 0;
  }
  double images_per_second() const { return PerSecond(static_cast<double>(images())); }
};

}  // namespace fovea::load
