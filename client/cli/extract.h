#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "fovea/cli/console.h"
#include "fovea/cli/session.h"
#include "fovea/v1/options.pb.h"

namespace fovea::cli {

struct ExtractArguments {
  std::vector<std::string> paths;
  std::filesystem::path output;
  std::filesystem::path mask;       // Empty for none.
  std::filesystem::path keypoints;  // Empty for none.
  v1::ExtractOptions options;
  ServerChoice server;
  bool skip_existing = false;
  bool quiet = false;
};

// `fovea extract`. Returns the exit status.
int Extract(const ExtractArguments& arguments, Console& console);

}  // namespace fovea::cli
