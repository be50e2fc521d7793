#pragma once

#include <cstdint>
#include <filesystem>

#include "fovea/core/features.h"
#include "fovea/export/output.h"
#include "fovea/export/sqlite.h"

namespace fovea::exports {

// Gives an empty database COLMAP's tables, and returns true. Any other is left as it is, and is
// refused with an OutputError unless it is COLMAP's, of any version, and can take SIFT features.
bool PrepareColmapSchema(Sqlite& database, const std::filesystem::path& file);

// As RequireKind, for the first image that tells its kind, which speaks for all.
void RequireKindInColmap(const Sqlite& database, const std::filesystem::path& file,
                         const Settings& settings);

// In the transaction that adds the image's descriptors.
void RecordKindInColmap(Sqlite& database, int64_t image_id, const Features& features);

}  // namespace fovea::exports
