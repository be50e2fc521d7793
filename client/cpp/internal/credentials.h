#pragma once

#include <string>

#include "fovea/client/settings.h"

namespace fovea::client::internal {

// The contents of the files that Settings names; empty where it names none.
struct Credentials {
  std::string ca;
  std::string certificate;
  std::string key;
  std::string token;
};

// Throws Error(kUnauthenticated), whose message names the file and nothing that is in it.
Credentials ReadCredentials(const Settings& settings);

}  // namespace fovea::client::internal
