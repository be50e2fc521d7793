#pragma once

#include <functional>

#include "fovea/cli/console.h"

namespace fovea::cli {

// Does what was asked, and returns the exit status.
using Command = std::function<int(Console&)>;

// Throws UsageError.
Command ParseCommandLine(int argc, const char* const* argv);

}  // namespace fovea::cli
