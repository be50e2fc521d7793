#include <cmath>
#include <nlohmann/json.hpp>

#include "fovea/core/version.h"
#include "fovea/load/report.h"

namespace fovea::load {
namespace {

using Json = nlohmann::ordered_json;

double Rounded(double value) { return std::round(value * 1e4) / 1e4; }

Json TimesOf(const Histogram& times) {
  const auto time = [&](double ms) { return times.count() > 0 ? Json(Rounded(ms)) : Json(); };
  return {{"mean", time(times.mean_ms())},          {"p50", time(times.PercentileMs(50))},
          {"p90", time(times.PercentileMs(90))},    {"p99", time(times.PercentileMs(99))},
          {"p999", time(times.PercentileMs(99.9))}, {"max", time(times.max_ms())}};
}

Json FiguresOf(const Measurement& run) {
  const auto per_second = [&](auto amount) {
    return Rounded(run.PerSecond(static_cast<double>(amount)));
  };
  Json errors = Json::object();
  for (const auto& [code, failures] : run.errors_by_code) errors[code] = failures.count;
  Json stages;
  for (size_t i = 0; i < kStageNames.size(); ++i) {
    stages[std::string(kStageNames[i])] = TimesOf(run.stages[i]);
  }
  return {{"images_per_second", per_second(run.images())},
          {"latency_ms", TimesOf(run.latency)},
          {"errors", run.errors()},
          {"errors_by_code", errors},
          {"images", run.images()},
          {"seconds", Rounded(run.elapsed.count())},
          {"rate", run.plan.rate ? Json(*run.plan.rate) : Json()},
          {"concurrency", run.plan.rate ? Json() : Json(run.plan.concurrency)},
          {"stages_ms", stages},
          {"start_lag_ms", TimesOf(run.start_lag)},
          {"features", run.features},
          {"request_bytes_per_second", per_second(run.request_bytes)},
          {"result_bytes_per_second", per_second(run.result_bytes)},
          {"tester_cpu_cores", per_second(run.tester_cpu.count())},
          {"server_cpu_cores", run.server_cpu ? Json(per_second(run.server_cpu->count())) : Json()},
          {"images_by_device", run.images_by_device}};
}

Json SweepOf(const Sweep& sweep) {
  Json steps = Json::array();
  for (const Measurement& step : sweep.steps) {
    steps.emplace_back(FiguresOf(step))["passed"] = sweep.Passes(step);
  }
  const Measurement* best = sweep.Best();
  return {{"p99_bound_ms", sweep.p99_bound_ms},
          {"highest_rate", best ? Json(*best->plan.rate) : Json()},
          {"steps", steps}};
}

}  // namespace

std::string JsonReport(const Report& report) {
  Json json = FiguresOf(report.measurement);
  json["features_changed"] = report.changed_features.count;
  json["interrupted"] = report.interrupted;
  json["servers"] = report.servers;
  json["connections"] = report.connections;
  json["batch"] = report.method == Method::kBatch;
  json["raw"] = report.raw;
  json["version"] = std::string(Version());
  if (report.sweep) json["sweep"] = SweepOf(*report.sweep);
  return json.dump(2, ' ', true, Json::error_handler_t::replace);
}

}  // namespace fovea::load
