#pragma once

#include <filesystem>

#include "fovea/export/sqlite.h"

namespace fovea::exports {

// Gives an empty database COLMAP's tables. Any other is left as it is, and is refused with an
// OutputError unless it is COLMAP's, of any version, and can take SIFT features.
void PrepareColmapSchema(Sqlite& database, const std::filesystem::path& file);

}  // namespace fovea::exports
