#include "fovea/cli/mask_folder.h"

#include <fmt/core.h>

#include <algorithm>
#include <system_error>

#include "fovea/cli/usage_error.h"

namespace fovea::cli {

namespace fs = std::filesystem;

std::optional<fs::path> FindMask(const fs::path& folder, const Input& input) {
  for (const fs::path& mask :
       {folder / (input.name + ".png"), (folder / input.name).replace_extension(".png")}) {
    // One that is there but out of reach is to fail when it is read. No image is its own mask.
    std::error_code ignored;
    if (fs::symlink_status(mask, ignored).type() != fs::file_type::not_found &&
        !fs::equivalent(mask, input.file, ignored)) {
      return mask;
    }
  }
  return std::nullopt;
}

void RequireSomeMask(const fs::path& folder, std::span<const Input> inputs) {
  const auto has_mask = [&](const Input& input) { return FindMask(folder, input).has_value(); };
  if (inputs.empty() || std::ranges::any_of(inputs, has_mask)) return;
  throw UsageError(fmt::format("--masks: no image has a mask; that of {} would be {}.png",
                               inputs[0].file, (folder / inputs[0].name).string()));
}

}  // namespace fovea::cli
