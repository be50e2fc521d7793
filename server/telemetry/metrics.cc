#include "fovea/telemetry/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <filesystem>
#include <fstream>

#include "fovea/core/version.h"
#include "fovea/telemetry/log.h"

namespace fovea::server {
namespace {

using prometheus::Counter;
using prometheus::Family;
using prometheus::Gauge;
using prometheus::Histogram;
using prometheus::Labels;
using prometheus::Registry;

Family<Counter>& Counters(Registry& registry, const std::string& name, const std::string& help) {
  return prometheus::BuildCounter().Name(name).Help(help).Register(registry);
}

Family<Gauge>& Gauges(Registry& registry, const std::string& name, const std::string& help) {
  return prometheus::BuildGauge().Name(name).Help(help).Register(registry);
}

Family<Histogram>& Histograms(Registry& registry, const std::string& name,
                              const std::string& help) {
  return prometheus::BuildHistogram().Name(name).Help(help).Register(registry);
}

Histogram& Durations(Family<Histogram>& family, const Labels& labels) {
  static const Histogram::BucketBoundaries kSeconds = {
      0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30};
  return family.Add(labels, kSeconds);
}

template <typename Metric, typename Number>
void Put(Family<Metric>& family, Number value, const Labels& labels = {}) {
  family.Add(labels).Increment(static_cast<double>(value));
}

void ReadQueues(const Stages& stages, Registry& now) {
  const Admission& admission = stages.admission;
  const Admission::Usage usage = admission.usage();
  auto& depth = Gauges(now, "fovea_queue_depth", "Images that wait for a stage.");
  Put(depth, usage.waiting_tickets, {{"stage", "admission"}});
  Put(depth, stages.decoders.queued(), {{"stage", "decode"}});
  Put(depth, stages.pool.queued_tasks(), {{"stage", "compute"}});
  Put(Gauges(now, "fovea_expected_wait_seconds", "How long a new caller's image would wait."),
      std::max(0.0, usage.expected_wait.count()));
  Put(Gauges(now, "fovea_host_reserved_bytes", "Host memory reserved for images."),
      stages.reserved_bytes());
  Put(Gauges(now, "fovea_held_set_bytes", "Host memory reserved for descriptor sets."),
      usage.set_bytes);
  Put(Gauges(now, "fovea_host_budget_bytes", "Host memory that may be reserved for images."),
      admission.settings().budget_bytes);
}

void ReadJpegRoutes(const JpegRouter& jpegs, Registry& now) {
  auto& decodes = Counters(now, "fovea_jpeg_decodes_total", "JPEGs, by who decoded them and why.");
  for (const auto& [route, count] : jpegs.counts()) {
    Put(decodes, count,
        {{"decoder", route.on_device() ? "device" : "host"},
         {"reason", std::string(route.reason)}});
  }
}

void ReadDevices(const pool::Pool& pool, Registry& now) {
  using enum pool::DeviceState;
  auto& states = Gauges(now, "fovea_device_state", "1 for the state that the device is in.");
  auto& held = Gauges(now, "fovea_device_held_bytes", "Device memory that is allocated.");
  auto& budget = Gauges(now, "fovea_device_budget_bytes", "Device memory that may be used.");
  auto& busy = Counters(now, "fovea_device_busy_seconds_total", "Time with an image in work.");
  auto& images = Counters(now, "fovea_device_images_total", "Images started on the device.");
  auto& batches =
      Counters(now, "fovea_device_batches_total", "Groups of them that shared launches.");
  auto& faults = Counters(now, "fovea_device_faults_total", "Images that met a device fault.");
  for (const pool::DeviceStatus& device : pool.devices()) {
    Labels labels = {{"device", std::to_string(device.member.info.index)},
                     {"name", device.member.info.name}};
    Put(held, device.held_bytes, labels);
    Put(budget, device.member.budget_bytes, labels);
    Put(busy, device.busy.count(), labels);
    Put(images, device.tasks, labels);
    Put(batches, device.batches, labels);
    Put(faults, device.faults, labels);
    for (const pool::DeviceState state : {kStarting, kHealthy, kQuarantined, kDead}) {
      labels["state"] = NameOf(state);
      Put(states, device.state == state, labels);
    }
  }
}

void ReadProcess(Registry& now) {
  Put(Gauges(now, "fovea_build_info", "1, with the version as a label."), 1,
      {{"version", std::string(Version())}});
  Put(Counters(now, "fovea_log_lines_dropped_total", "Log lines that nothing read in time."),
      DroppedLogLines());

  timespec cpu{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
  Put(Counters(now, "process_cpu_seconds_total", "CPU time used."),
      static_cast<double>(cpu.tv_sec) + static_cast<double>(cpu.tv_nsec) * 1e-9);

  int64_t virtual_pages = 0;
  int64_t resident_pages = 0;
  if (std::ifstream("/proc/self/statm") >> virtual_pages >> resident_pages) {
    Put(Gauges(now, "process_resident_memory_bytes", "Resident memory."),
        resident_pages * sysconf(_SC_PAGESIZE));
  }
  std::error_code error;
  const std::filesystem::directory_iterator descriptors("/proc/self/fd", error);
  if (!error) {
    Put(Gauges(now, "process_open_fds", "Open file descriptors."),
        std::distance(begin(descriptors), end(descriptors)));
  }
}

std::string NameOf(GeometryKind kind) {
  switch (kind) {
    case GeometryKind::kDegenerate:
      return "degenerate";
    case GeometryKind::kCalibrated:
      return "calibrated";
    case GeometryKind::kUncalibrated:
      return "uncalibrated";
    case GeometryKind::kPlanarOrPanoramic:
      return "planar_or_panoramic";
    case GeometryKind::kWatermark:
      return "watermark";
  }
  return "unknown";
}

}  // namespace

struct Metrics::Recorded {
  Registry registry;
  Family<Counter>& calls = Counters(registry, "fovea_calls_total", "Calls that have ended.");
  Family<Histogram>& call_times = Histograms(registry, "fovea_call_seconds", "Length of a call.");
  Gauge& open_calls = Gauges(registry, "fovea_calls_open", "Calls in progress.").Add({});
  Family<Counter>& images = Counters(registry, "fovea_images_total", "Images that succeeded.");
  Family<Counter>& errors = Counters(registry, "fovea_image_errors_total", "Images that failed.");
  Counter& features = Counters(registry, "fovea_features_total", "Features sent.").Add({});
  Counter& refused_connections =
      Counters(registry, "fovea_connections_refused_total", "Connections over the limit.").Add({});
  Counter& evicted_connections =
      Counters(registry, "fovea_connections_evicted_total", "Idle connections that gave way.")
          .Add({});
  Counter& evicted_calls =
      Counters(registry, "fovea_calls_evicted_total", "Idle calls that gave way.").Add({});
  Family<Histogram>& stages =
      Histograms(registry, "fovea_stage_seconds", "Time that a successful image spent in a stage.");
  Histogram& queue = Durations(stages, {{"stage", "queue"}});
  Histogram& decode = Durations(stages, {{"stage", "decode"}});
  Histogram& compute = Durations(stages, {{"stage", "compute"}});
  Histogram& send = Durations(stages, {{"stage", "send"}});
  Counter& pairs = Counters(registry, "fovea_pairs_total", "Pairs that were matched.").Add({});
  Family<Counter>& pair_errors =
      Counters(registry, "fovea_pair_errors_total", "Pairs that failed.");
  Counter& matches = Counters(registry, "fovea_matches_total", "Matches sent.").Add({});
  Family<Counter>& verified_pairs =
      Counters(registry, "fovea_verified_pairs_total", "Pairs that were verified.");
  Counter& inliers =
      Counters(registry, "fovea_inliers_total", "Matches that were inliers.").Add({});
  Family<Histogram>& pair_stages =
      Histograms(registry, "fovea_pair_seconds", "Time that a matched pair spent in a stage.");
  Histogram& pair_queue = Durations(pair_stages, {{"stage", "queue"}});
  Histogram& pair_compute = Durations(pair_stages, {{"stage", "compute"}});
};

Metrics::Metrics(const Stages& stages) : stages_(stages), recorded_(std::make_unique<Recorded>()) {
  using enum GeometryKind;
  for (const GeometryKind kind :
       {kDegenerate, kCalibrated, kUncalibrated, kPlanarOrPanoramic, kWatermark}) {
    recorded_->verified_pairs.Add({{"kind", NameOf(kind)}});
  }
}

Metrics::~Metrics() = default;

void Metrics::CallStarted() { recorded_->open_calls.Increment(); }

void Metrics::CallEnded(const std::string& method, const std::string& code, Seconds duration) {
  Put(recorded_->calls, 1, {{"method", method}, {"code", code}});
  Durations(recorded_->call_times, {{"method", method}}).Observe(duration.count());
  recorded_->open_calls.Decrement();
}

void Metrics::ImageSucceeded(const Outcome& outcome, Seconds sending) {
  Put(recorded_->images, 1, {{"algorithm", std::string(NameOf(outcome.image.options.algorithm))}});
  recorded_->features.Increment(static_cast<double>(outcome.image.features.size()));
  recorded_->queue.Observe(outcome.timings.queue.count());
  recorded_->decode.Observe(outcome.timings.decode.count());
  recorded_->compute.Observe(outcome.timings.compute.count());
  recorded_->send.Observe(sending.count());
}

void Metrics::ImageFailed(const std::string& reason) {
  Put(recorded_->errors, 1, {{"reason", reason}});
}

void Metrics::PairSucceeded(const PairResult& pair, const Timings& timings) {
  recorded_->pairs.Increment();
  recorded_->matches.Increment(static_cast<double>(pair.matches.size()));
  recorded_->pair_queue.Observe(timings.queue.count());
  recorded_->pair_compute.Observe(timings.compute.count());
  if (!pair.verify) return;
  Put(recorded_->verified_pairs, 1, {{"kind", NameOf(pair.geometry.kind)}});
  recorded_->inliers.Increment(static_cast<double>(pair.geometry.inlier_count()));
}

void Metrics::PairFailed(const std::string& reason) {
  Put(recorded_->pair_errors, 1, {{"reason", reason}});
}

void Metrics::ConnectionRefused() { recorded_->refused_connections.Increment(); }

void Metrics::ConnectionEvicted() { recorded_->evicted_connections.Increment(); }

void Metrics::CallEvicted() { recorded_->evicted_calls.Increment(); }

std::string Metrics::Render() const {
  Registry now;
  ReadQueues(stages_, now);
  ReadJpegRoutes(stages_.jpegs, now);
  ReadDevices(stages_.pool, now);
  ReadProcess(now);
  const prometheus::TextSerializer serializer;
  return serializer.Serialize(recorded_->registry.Collect()) + serializer.Serialize(now.Collect());
}

}  // namespace fovea::server
