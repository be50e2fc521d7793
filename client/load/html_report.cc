#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <string_view>

#include "fovea/core/version.h"
#include "fovea/load/chart.h"
#include "fovea/load/report.h"

namespace fovea::load {
namespace {

constexpr std::string_view kHead = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>fovea load</title>
<style>
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif; }
body { max-width: 1080px; margin: 2em auto; padding: 0 1em; }
h1 { font-size: 1.6em; } h2 { font-size: 1.15em; margin-top: 1.6em; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .2em 1.4em .2em 0; text-align: left; vertical-align: top; white-space: pre-wrap; }
td { font-family: ui-monospace, monospace; }
.figures td, .figures th + th { text-align: right; }
.figures tr { border-bottom: 1px solid #8884; }
figure { display: inline-block; width: 520px; max-width: 100%; margin: 1.5em 1em 0 0; }
figcaption span { margin-left: .8em; }
text { font-size: 12px; fill: currentColor; text-anchor: middle; } text.y { text-anchor: end; }
path { fill: none; stroke: currentColor; stroke-width: 2; stroke-linecap: round; }
path.grid { stroke: #8884; stroke-width: 1; } circle { fill: currentColor; }
.s0 { color: #2b7bba; } .s1 { color: #d95f02; } .s2 { color: #888; }
</style>
)";

std::string Escaped(std::string_view text) {
  std::string html;
  for (const char letter : text) {
    const bool is_markup = letter == '<' || letter == '>' || letter == '&';
    html += is_markup ? fmt::format("&#{};", int{letter}) : std::string(1, letter);
  }
  return html;
}

std::string FactTable(const std::vector<Fact>& facts) {
  std::string html = "<table>";
  for (const Fact& fact : facts) {
    html += fmt::format("<tr><th>{}</th><td>{}</td></tr>", Escaped(fact.label), Escaped(fact.text));
  }
  return html + "</table>\n";
}

std::string StageTable(const Measurement& run) {
  std::string html = R"(<h2>Time by stage</h2><table class="figures"><tr><th>ms</th><th>mean</th>)"
                     "<th>p50</th><th>p90</th><th>p99</th><th>max</th></tr>";
  const auto add_row = [&](std::string_view name, const Histogram& times) {
    html += fmt::format("<tr><th>{}</th>", name);
    for (const double ms : {times.mean_ms(), times.PercentileMs(50), times.PercentileMs(90),
                            times.PercentileMs(99), times.max_ms()}) {
      html += fmt::format("<td>{}</td>", Figure(ms));
    }
    html += "</tr>";
  };
  for (size_t i = 0; i < kStageNames.size(); ++i) add_row(kStageNames[i], run.stages[i]);
  add_row("latency", run.latency);
  return html + "</table>\n";
}

// The x axis counts nines, which gives the tail room, as far as there are samples for it.
Chart PercentileChart(const Histogram& latency) {
  constexpr int kPointsPerNine = 40;
  const int nines = std::clamp(static_cast<int>(std::ceil(std::log10(latency.count()))), 1, 5);
  const auto percent = [](double x) { return 100 - 100 * std::pow(10, -x); };
  Chart chart = {"Latency by percentile", "percentile", "ms", {{}}};
  chart.x_ticks = {{0, "0"}, {std::log10(2), "50"}};
  for (int i = 1; i <= nines; ++i) {
    chart.x_ticks.push_back({static_cast<double>(i), fmt::format("{:g}", percent(i))});
  }
  for (int i = 0; i <= nines * kPointsPerNine; ++i) {
    const double x = static_cast<double>(i) / kPointsPerNine;
    chart.series[0].points.push_back({x, latency.PercentileMs(percent(x))});
  }
  return chart;
}

std::string TimeCharts(const Measurement& run) {
  Chart latency = {"Latency over time", "seconds", "ms", {{"p50"}, {"p99"}}};
  Chart throughput = {"Throughput over time", "seconds", "a second", {{"images"}, {"errors"}}};
  for (const Interval& interval : run.timeline) {
    const double x = interval.end.count();
    const bool any = interval.images_per_second > 0;
    latency.series[0].points.push_back({x, any ? interval.p50_ms : NAN});
    latency.series[1].points.push_back({x, any ? interval.p99_ms : NAN});
    throughput.series[0].points.push_back({x, interval.images_per_second});
    throughput.series[1].points.push_back({x, interval.errors_per_second});
  }
  return Draw(latency) + Draw(throughput);
}

std::string SweepSection(const Sweep& sweep) {
  std::vector<Measurement> steps = sweep.steps;
  std::ranges::sort(steps, {}, [](const Measurement& step) { return step.plan.rate; });
  Chart chart = {"Latency by rate", "images offered a second", "ms", {{"p50"}, {"p99"}, {"bound"}}};
  chart.log_y = true;
  std::vector<Fact> facts = {Verdict(sweep)};
  for (const Measurement& step : steps) {
    facts.push_back(StepFact(sweep, step));
    chart.series[0].points.push_back({*step.plan.rate, step.latency.PercentileMs(50)});
    chart.series[1].points.push_back({*step.plan.rate, step.latency.PercentileMs(99)});
  }
  if (!steps.empty()) {
    chart.series[2].points = {{0, sweep.p99_bound_ms},
                              {*steps.back().plan.rate, sweep.p99_bound_ms}};
  }
  return "<h2>Sweep</h2>" + FactTable(facts) + Draw(chart);
}

}  // namespace

std::string HtmlReport(const Report& report) {
  const Measurement& run = report.measurement;
  std::string html = fmt::format("{}<h1>fovea load</h1>{}", kHead, FactTable(SetupFacts(report)));
  if (const Failures& changed = report.changed_features; changed.count > 0) {
    html += fmt::format(R"(<p class="s1"><b>Results that differ: {}. {}.</b></p>)", changed.count,
                        Escaped(changed.first_message));
  }
  if (report.sweep) html += SweepSection(*report.sweep);
  html += fmt::format("<h2>With {}</h2>{}", Describe(run.plan), FactTable(ResultFacts(run)));
  if (run.images() > 0) html += Draw(PercentileChart(run.latency));
  html += TimeCharts(run);
  if (run.images() > 0) html += StageTable(run);
  return html + fmt::format("<p><small>fovea {}</small></p>\n</html>\n", Version());
}

}  // namespace fovea::load
