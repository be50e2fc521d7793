#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "fovea/cli/console.h"
#include "fovea/cli/request_arguments.h"
#include "fovea/cli/session.h"

namespace fovea::cli {

struct LoadArguments {
  std::vector<std::string> paths;
  RequestArguments request;
  ServerChoice server;
  std::optional<unsigned> concurrency;
  std::optional<double> rate;
  std::optional<double> sweep_p99_ms;
  std::optional<unsigned> connections;
  Seconds duration{10};
  Seconds warmup{1};
  Seconds timeout{60};
  bool batch = false;
  bool raw = false;
  bool json = false;
  bool quiet = false;
  std::filesystem::path html;  // Empty for none.
};

// `fovea load`. Returns the exit status.
int Load(const LoadArguments& arguments, Console& console);

}  // namespace fovea::cli
