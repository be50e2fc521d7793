#pragma once

#include <array>
#include <filesystem>

#include "fovea/cli/console.h"
#include "fovea/cli/request_arguments.h"
#include "fovea/cli/session.h"
#include "fovea/client/match.h"

namespace fovea::cli {

// A path that is empty was not given.
struct MatchArguments {
  std::array<std::filesystem::path, 2> files;   // A and B: images or feature files.
  std::array<std::filesystem::path, 2> images;  // Of those that are feature files.
  std::filesystem::path output;
  std::filesystem::path picture;
  client::PairOptions options;
  double focal_length_px = 0;  // 0 leaves it to each image's EXIF.
  RequestArguments request;
  ServerChoice server;
  bool quiet = false;
};

// `fovea match`. Returns the exit status.
int MatchFiles(const MatchArguments& arguments, Console& console);

}  // namespace fovea::cli
