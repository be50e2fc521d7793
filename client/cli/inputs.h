#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "fovea/export/output.h"

namespace fovea::cli {

using exports::Input;

struct Listing {
  std::vector<Input> inputs;          // In the order of the paths, and by name within a folder.
  std::vector<std::string> failures;  // What could not be listed, with the cause.
  std::string warning;                // Of the files that were passed over, if any.
};

// Files as they are, and the images in folders at any depth, except hidden ones.
Listing FindInputs(std::span<const std::string> paths);

// The same, or with a `list` the files that it names in the one folder of `paths`. Throws
// UsageError if two would get one name.
Listing ListInputs(std::span<const std::string> paths, const std::filesystem::path& list);

}  // namespace fovea::cli
