// Options between the API's messages and the engine's structs.
#pragma once

#include "fovea/core/geometry.h"
#include "fovea/core/matches.h"
#include "fovea/core/options.h"
#include "fovea/v1/match.pb.h"
#include "fovea/v1/options.pb.h"

namespace fovea::server {

// Defaults, then the preset, then the fields that are set. Throws Error(kInvalidOption) for an
// unknown preset or field; ranges are left to Validate.
ExtractOptions ReadOptions(const v1::ExtractOptions& message);
MatchOptions ReadOptions(const v1::MatchOptions& message);
VerifyOptions ReadOptions(const v1::VerifyOptions& message);
Camera ReadCamera(const v1::Camera& message);

// Sets every field.
void WriteOptions(const ExtractOptions& options, v1::ExtractOptions& message);
void WriteOptions(const MatchOptions& options, v1::MatchOptions& message);
void WriteOptions(const VerifyOptions& options, v1::VerifyOptions& message);

}  // namespace fovea::server
