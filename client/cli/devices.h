#pragma once

#include "fovea/cli/console.h"
#include "fovea/cli/session.h"

namespace fovea::cli {

// `fovea devices`: this machine's, or with an address that server's. Returns the exit status.
int ShowDevices(const ServerChoice& choice, Console& console);

}  // namespace fovea::cli
