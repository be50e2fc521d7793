#pragma once

namespace fovea::cli {

// From now on the first SIGINT, SIGTERM or SIGHUP is only noted, and a second ends the process.
void CatchSignals();

// The signal that was noted, or 0.
int CaughtSignal();

}  // namespace fovea::cli
