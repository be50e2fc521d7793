#pragma once

#include <filesystem>
#include <string>

#include "fovea/files/system.h"

namespace fovea::exports {

// With its parents, unless it exists. Throws std::system_error.
void CreateFolder(const std::filesystem::path& folder);

// Creates `folder`, and keeps other runs out of it for as long as the result lives.
[[nodiscard]] files::UniqueFd ClaimFolder(const std::filesystem::path& folder);

// A power cut can leave an empty file, which does not count.
bool IsWritten(const std::filesystem::path& file);

// Whether an errno means that the disk, or the user's share of it, is full.
bool IsFullDisk(int error_number);
inline constexpr const char* kFullDiskAdvice = "; the disk is full, so make room and run again";

// An errno in words, with that advice if it applies.
std::string CauseOf(int error_number);

}  // namespace fovea::exports
