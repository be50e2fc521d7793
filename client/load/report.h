// A test's findings as text, as JSON and as a web page.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fovea/load/measurement.h"
#include "fovea/load/payload.h"
#include "fovea/load/sweep.h"

namespace fovea::load {

struct Report {
  std::vector<std::string> servers;  // Empty for the tester's own.
  size_t distinct_images = 0;
  bool raw = false;
  Method method = Method::kSingle;
  unsigned connections = 0;
  std::string options;  // Those that were given, in protobuf's text form.
  bool interrupted = false;
  Failures changed_features;  // In any run, the warm-up included.

  // The run; of a sweep its best step, or else the last run that there was.
  Measurement measurement;
  std::optional<Sweep> sweep;
};

// A line of the text report, and a row of the page's table.
struct Fact {
  std::string label;
  std::string text;
};

// With three significant digits, or all that come before the point.
std::string Figure(double value);
// Such as "8 in flight" or "200 images/s".
std::string Describe(const Plan& plan);
std::vector<Fact> SetupFacts(const Report& report);
std::vector<Fact> ResultFacts(const Measurement& run);
Fact StepFact(const Sweep& sweep, const Measurement& step);
Fact Verdict(const Sweep& sweep);

std::string JsonReport(const Report& report);
// One file, which loads nothing and runs no script.
std::string HtmlReport(const Report& report);

}  // namespace fovea::load
