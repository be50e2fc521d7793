// Single files that the command line names.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <string_view>

#include "fovea/image/colour.h"

namespace fovea::cli {

// Whether the name ends in .npz.
bool IsFeatureFile(const std::filesystem::path& file);

// Throws UsageError unless the name ends in .png, .jpg or .jpeg.
void RequirePictureName(std::string_view flag, const std::filesystem::path& file);

// Throws UsageError if writing `output` would replace one of the inputs.
void RequireNoInput(std::string_view flag, const std::filesystem::path& output,
                    std::initializer_list<std::filesystem::path> inputs);

// Throws, and says what the file is, if it belongs to another tool's project.
void RefuseExport(const std::filesystem::path& file);

// Each throws std::system_error.
void CreateFolderOf(const std::filesystem::path& file);
// In the format that its name says, whole or not at all.
void WritePicture(const std::filesystem::path& file, const image::ColourImage& picture);

}  // namespace fovea::cli
