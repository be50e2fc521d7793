#include "fovea/cli/mask_folder.h"

#include <fmt/core.h>

#include <functional>
#include <system_error>
#include <unordered_set>

#include "fovea/cli/usage_error.h"

namespace fovea::cli {
namespace {

namespace fs = std::filesystem;
using Candidates = std::vector<fs::path>;

void AddSuffixed(fs::path image, Candidates& candidates) {
  image.replace_extension();
  for (const char* extension :
       {"png", "jpg", "jpeg", "tif", "tiff", "bmp", "PNG", "JPG", "JPEG", "TIF", "TIFF", "BMP"}) {
    candidates.emplace_back(fmt::format("{}_mask.{}", image.string(), extension));
  }
}

// The same for every path to one entry of a folder, even if that is a link.
std::string PlaceOf(const fs::path& file) {
  std::error_code ignored;
  return fs::weakly_canonical(fs::absolute(file).parent_path(), ignored) / file.filename();
}

MaskFiles Find(std::vector<Input>& inputs,
               const std::function<void(const Input&, Candidates&)>& propose) {
  MaskFiles masks;
  std::unordered_set<std::string> places;
  for (const Input& input : inputs) {
    Candidates candidates;
    propose(input, candidates);
    for (const fs::path& mask : candidates) {
      // One that is there but out of reach is to fail when it is read. No image is its own mask.
      std::error_code ignored;
      if (fs::symlink_status(mask, ignored).type() == fs::file_type::not_found ||
          fs::equivalent(mask, input.file, ignored)) {
        continue;
      }
      masks.emplace(input.name, mask);
      places.insert(PlaceOf(mask));
      break;
    }
  }
  if (masks.empty()) return masks;
  std::erase_if(inputs, [&](const Input& input) { return places.contains(PlaceOf(input.file)); });
  return masks;
}

}  // namespace

MaskFiles FindMasksIn(const fs::path& folder, std::vector<Input>& inputs) {
  MaskFiles masks = Find(inputs, [&](const Input& input, Candidates& candidates) {
    candidates = {folder / (input.name + ".png"), (folder / input.name).replace_extension(".png")};
    AddSuffixed(folder / input.name, candidates);
  });
  if (inputs.empty() || !masks.empty()) return masks;
  throw UsageError(fmt::format("--masks: no image has a mask; that of {} would be {}.png",
                               inputs[0].file, (folder / inputs[0].name).string()));
}

MaskFiles FindMasksBeside(std::vector<Input>& inputs) {
  return Find(inputs, [](const Input& input, Candidates& into) { AddSuffixed(input.file, into); });
}

}  // namespace fovea::cli
