#pragma once

#include <filesystem>

#include "fovea/client/match.h"
#include "fovea/client/request.h"

namespace fovea::cli {

// The .npz of matches that docs/feature-files.md describes, whole or not at all. Throws
// std::system_error.
void WriteMatchFile(const std::filesystem::path& file, const client::Result& a,
                    const client::Result& b, const client::MatchResult& result);

}  // namespace fovea::cli
