// Options between the API's messages and the engine's structs, whose fields have the same names.
#pragma once

#include <string_view>

#include "fovea/core/geometry.h"
#include "fovea/core/matches.h"
#include "fovea/core/options.h"
#include "fovea/v1/match.pb.h"
#include "fovea/v1/options.pb.h"

namespace fovea::convert {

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

// Such as "sift".
std::string_view AlgorithmName(const v1::ExtractOptions& message);

// The DescriptorKind that these options give, even if they are a later release's.
std::string KindOf(v1::ExtractOptions message);

}  // namespace fovea::convert
