#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <exception>
#include <tuple>

#include "fovea/cli/command_line.h"
#include "fovea/cli/console.h"
#include "fovea/cli/interruption.h"
#include "fovea/cli/usage_error.h"
#include "fovea/core/error.h"

namespace {

using fovea::cli::CaughtSignal;
using fovea::cli::Console;
using fovea::cli::kExitFailure;
using fovea::cli::kExitUsage;
using fovea::cli::ParseCommandLine;
using fovea::cli::UsageError;

int RunReportingErrors(int argc, char** argv) {
  Console console;
  try {
    return ParseCommandLine(argc, argv)(console);
  } catch (const UsageError& error) {
    console.Error(error.what());
    return kExitUsage;
  } catch (const fovea::Error& error) {
    console.Error(error.what());
    return error.reason() == fovea::Reason::kInvalidOption ? kExitUsage : kExitFailure;
  } catch (const std::exception& error) {
    console.Error(error);
    return kExitFailure;
  }
}

// Or a feature file could take the number of a closed stream, and have messages written into it.
void OpenStandardStreams() {
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
}

}  // namespace

int main(int argc, char** argv) {
  OpenStandardStreams();
  setenv("GRPC_VERBOSITY", "NONE", 0);          // Its log repeats our errors less clearly.
  std::ignore = std::signal(SIGXFSZ, SIG_IGN);  // A file over the size limit fails alone.
  const int status = RunReportingErrors(argc, argv);
  // Dying of the signal tells a calling script to stop as well.
  if (const int signal = CaughtSignal(); signal != 0) std::ignore = std::raise(signal);
  return status;
}
