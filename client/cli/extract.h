#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "fovea/cli/console.h"
#include "fovea/cli/formats.h"
#include "fovea/cli/request_arguments.h"
#include "fovea/cli/session.h"

namespace fovea::cli {

struct ExtractArguments {
  std::vector<std::string> paths;
  std::filesystem::path image_list;  // Empty for none.
  std::filesystem::path output;
  Format format;
  RequestArguments request;
  std::filesystem::path masks;  // A folder with one for each image; empty for none.
  ServerChoice server;
  bool skip_existing = false;
  bool quiet = false;
};

// `fovea extract`. Returns the exit status.
int Extract(const ExtractArguments& arguments, Console& console);

}  // namespace fovea::cli
