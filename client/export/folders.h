#pragma once

#include <filesystem>

#include "fovea/client/internal/files.h"

namespace fovea::exports {

// With its parents, unless it exists. Throws std::system_error.
void CreateFolder(const std::filesystem::path& folder);

// Creates `folder`, and keeps other runs out of it for as long as the result lives.
[[nodiscard]] client::internal::FileDescriptor ClaimFolder(const std::filesystem::path& folder);

// A power cut can leave an empty file, which does not count.
bool IsWritten(const std::filesystem::path& file);

}  // namespace fovea::exports
