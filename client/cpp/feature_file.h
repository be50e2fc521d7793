// fovea's .npz files, as docs/feature-files.md describes them. Any thread may call anything here.
#pragma once

#include <filesystem>

#include "fovea/client/request.h"

namespace fovea::client {

// Writes or replaces `file`, whose folder must exist. It appears whole or not at all, and the same
// features give the same bytes. Throws std::system_error.
void WriteFeatureFile(const std::filesystem::path& file, const Result& result);

// Reads what WriteFeatureFile wrote. A file keeps neither timings, device nor warnings. Throws
// Error(kInvalidKeypoints).
Result ReadFeatureFile(const std::filesystem::path& file);

// Reads keypoints to describe, from any .npz that has a `keypoints` array of three or more columns.
// Its `class_id` and `octave` arrays come along. The server decides whether the octaves apply, so
// `options` has no effect. Throws Error(kInvalidKeypoints).
v1::SuppliedKeypoints ReadKeypoints(const std::filesystem::path& file,
                                    const v1::ExtractOptions& options = {});

}  // namespace fovea::client
