// The calls of fovea.v1.FeatureService.
#pragma once

#include <memory>

#include "fovea/rpc/call.h"

namespace fovea::server {

std::unique_ptr<Call> MakeExtractCall(const Call::Place& place);
std::unique_ptr<Call> MakeBatchCall(const Call::Place& place);
std::unique_ptr<Call> MakeMatchCall(const Call::Place& place);
std::unique_ptr<Call> MakeCapabilitiesCall(const Call::Place& place);

}  // namespace fovea::server
