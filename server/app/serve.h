#pragma once

#include "fovea/app/resources.h"
#include "fovea/app/settings.h"

namespace fovea::server {

// Runs the server until it is told to stop or has no device left, and returns the exit status. It
// must be called before any thread is started.
int Serve(const Settings& settings, const Resources& resources);

}  // namespace fovea::server
