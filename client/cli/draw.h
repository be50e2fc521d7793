#pragma once

#include <filesystem>

#include "fovea/cli/console.h"
#include "fovea/cli/request_arguments.h"
#include "fovea/cli/session.h"

namespace fovea::cli {

struct DrawArguments {
  std::filesystem::path image;
  std::filesystem::path features;  // Empty to extract them.
  std::filesystem::path output;
  RequestArguments request;
  ServerChoice server;
  bool quiet = false;
};

// `fovea draw`. Returns the exit status.
int Draw(const DrawArguments& arguments, Console& console);

}  // namespace fovea::cli
