#pragma once

#include <filesystem>
#include <string>
#include <unordered_map>
#include <vector>

#include "fovea/cli/inputs.h"

namespace fovea::cli {

using MaskFiles = std::unordered_map<std::string, std::string>;  // By the input's name.

// The mask of a/b.jpg is FOLDER/a/b.jpg.png, as in COLMAP and OpenSfM, or else FOLDER/a/b.png, or
// else FOLDER/a/b_mask.EXT, as in OpenDroneMap. Throws UsageError if no input has one, which means
// a wrong folder or wrong names. Both functions take the inputs that are masks out of `inputs`.
MaskFiles FindMasksIn(const std::filesystem::path& folder, std::vector<Input>& inputs);

// OpenDroneMap's masks, beside their images.
MaskFiles FindMasksBeside(std::vector<Input>& inputs);

}  // namespace fovea::cli
