#pragma once

#include <filesystem>
#include <string>

#include "fovea/cli/console.h"
#include "fovea/cli/pair_choice.h"
#include "fovea/cli/session.h"
#include "fovea/client/match.h"

namespace fovea::cli {

struct MatchAllArguments {
  std::filesystem::path folder;
  std::string format;  // Empty to tell it from the folder.
  PairingFlags pairing;
  // The fields that are set replace the format's own rules.
  client::PairOptions options = {.verify = v1::VerifyOptions()};
  ServerChoice server;
  bool quiet = false;
};

// `fovea match-all`. Returns the exit status.
int MatchAll(const MatchAllArguments& arguments, Console& console);

}  // namespace fovea::cli
