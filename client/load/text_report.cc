#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "fovea/load/report.h"

namespace fovea::load {
namespace {

std::string Percentiles(const Histogram& times) {
  return fmt::format("p50 {}  p90 {}  p99 {}  p99.9 {}  max {} ms", Figure(times.PercentileMs(50)),
                     Figure(times.PercentileMs(90)), Figure(times.PercentileMs(99)),
                     Figure(times.PercentileMs(99.9)), Figure(times.max_ms()));
}

std::string MeanStages(const Measurement& run) {
  std::string text;
  for (size_t i = 0; i < kStageNames.size(); ++i) {
    text +=
        fmt::format("{}{} {}", i == 0 ? "" : "  ", kStageNames[i], Figure(run.stages[i].mean_ms()));
  }
  return text + " ms";
}

std::string Traffic(const Measurement& run) {
  const auto megabytes = [&](uint64_t bytes) {
    return Figure(run.PerSecond(static_cast<double>(bytes) / 1e6));
  };
  return fmt::format("{} MB/s sent, {} MB/s received, {} features an image",
                     megabytes(run.request_bytes), megabytes(run.result_bytes),
                     run.features / run.images());
}

std::string Cores(const Measurement& run) {
  std::string text = "tester " + Figure(run.PerSecond(run.tester_cpu.count()));
  if (run.server_cpu) text += "  server " + Figure(run.PerSecond(run.server_cpu->count()));
  return text;
}

}  // namespace

std::string Figure(double value) {
  if (value == 0) return "0";
  const int decimals = 2 - static_cast<int>(std::floor(std::log10(std::abs(value))));
  return fmt::format("{:.{}f}", value, std::clamp(decimals, 0, 3));
}

std::string Describe(const Plan& plan) {
  return plan.rate ? Figure(*plan.rate) + " images/s"
                   : fmt::format("{} in flight", plan.concurrency);
}

std::vector<Fact> SetupFacts(const Report& report) {
  const auto plural = [](size_t count) { return count == 1 ? "" : "s"; };
  const Plan& plan = report.measurement.plan;
  std::vector<Fact> facts = {
      {"Server", report.servers.empty() ? "the tester's own"
                                        : fmt::to_string(fmt::join(report.servers, ", "))},
      {"Requests", fmt::format("{} {} image{}, in {} on {} connection{}", report.distinct_images,
                               report.raw ? "raw" : "encoded", plural(report.distinct_images),
                               report.method == Method::kBatch ? "batch streams" : "single calls",
                               report.connections, plural(report.connections))},
      {"Options", report.options.empty() ? "the defaults" : report.options},
      {"Load", fmt::format("{} loop, {}{}", plan.rate ? "open" : "closed", Describe(plan),
                           report.interrupted ? ", interrupted" : "")}};
  for (const auto& [device, images] : report.measurement.images_by_device) {
    facts.push_back({"Device", fmt::format("{} ({} image{})", device, images, plural(images))});
  }
  return facts;
}

std::vector<Fact> ResultFacts(const Measurement& run) {
  std::vector<Fact> facts = {
      {"Throughput", fmt::format("{} images/s ({} in {:.1f} s)", Figure(run.images_per_second()),
                                 run.images(), run.elapsed.count())}};
  if (run.images() > 0) {
    facts.push_back({"Latency", Percentiles(run.latency)});
    facts.push_back({"Mean time", MeanStages(run)});
    facts.push_back({"Traffic", Traffic(run)});
  }
  if (run.plan.rate) facts.push_back({"Start lag", Percentiles(run.start_lag)});
  facts.push_back({"CPU cores", Cores(run)});
  facts.push_back({"Errors", std::to_string(run.errors())});
  for (const auto& [code, failures] : run.errors_by_code) {
    facts.push_back(
        {"", fmt::format("{} {}, such as {}", failures.count, code, failures.first_message)});
  }
  return facts;
}

Fact StepFact(const Sweep& sweep, const Measurement& step) {
  return {fmt::format("At {}/s", Figure(*step.plan.rate)),
          fmt::format("{}  {:>5} images/s  p50 {:>5}  p99 {:>5} ms  {} errors",
                      sweep.Passes(step) ? "pass" : "fail", Figure(step.images_per_second()),
                      Figure(step.latency.PercentileMs(50)), Figure(step.latency.PercentileMs(99)),
                      step.errors())};
}

Fact Verdict(const Sweep& sweep) {
  const Measurement* best = sweep.Best();
  return {"Highest rate", fmt::format("{} with p99 within {} ms",
                                      best ? Describe(best->plan) : "none", sweep.p99_bound_ms)};
}

}  // namespace fovea::load
