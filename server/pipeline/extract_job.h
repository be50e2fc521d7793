#pragma once

#include <memory>

#include "fovea/pipeline/job.h"
#include "fovea/pipeline/request.h"

namespace fovea::server {

// An image's way: a decoding thread, then the pool, and both again if the device declines a JPEG.
// Throws an Error if the request is not valid, or could never be admitted or run.
std::shared_ptr<Job> MakeExtractJob(Origin origin, Request request);

}  // namespace fovea::server
