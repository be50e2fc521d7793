// What the formats that are made of files have in common.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace fovea::project {

// How much of a run's results may wait in memory to be written together.
inline constexpr size_t kMaxPendingBytes = size_t{32} << 20;

// The paths, inside `folder` and without `suffix`, of the files at any depth that end in it, in
// ascending order. Hidden ones are passed over, and a folder that is missing has none.
std::vector<std::string> NamesEndingIn(const std::filesystem::path& folder,
                                       std::string_view suffix);

// hloc's files of features: features.h5 if there is one, and otherwise each feats-*.h5.
std::vector<std::filesystem::path> HlocFeatureFiles(const std::filesystem::path& folder);

// Python could not read any other name. Throws std::runtime_error.
void RequireUtf8(const std::string& name);

}  // namespace fovea::project
