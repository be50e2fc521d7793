#pragma once

#include <filesystem>
#include <optional>
#include <span>

#include "fovea/cli/inputs.h"

namespace fovea::cli {

// The mask of a/b.jpg is FOLDER/a/b.jpg.png or else FOLDER/a/b.png, as in COLMAP.
std::optional<std::filesystem::path> FindMask(const std::filesystem::path& folder,
                                              const Input& input);

// Throws UsageError if no input has a mask, which means a wrong folder or wrong names.
void RequireSomeMask(const std::filesystem::path& folder, std::span<const Input> inputs);

}  // namespace fovea::cli
