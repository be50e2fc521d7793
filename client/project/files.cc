#include "fovea/project/files.h"

#include <algorithm>
#include <stdexcept>
#include <tuple>

namespace fovea::project {

namespace fs = std::filesystem;

std::vector<std::string> NamesEndingIn(const fs::path& folder, std::string_view suffix) {
  std::vector<std::string> names;
  if (!fs::is_directory(folder)) return names;
  constexpr auto kOptions = fs::directory_options::follow_directory_symlink |
                            fs::directory_options::skip_permission_denied;
  for (fs::recursive_directory_iterator entry(folder, kOptions); entry != end(entry); ++entry) {
    const fs::path& path = entry->path();
    if (path.filename().native().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (entry->is_symlink() && entry->is_directory()) {
      // A link to a folder above itself would be followed for ever.
      const std::string target = fs::canonical(path) / "";
      const std::string parent = fs::canonical(path.parent_path()) / "";
      if (parent.starts_with(target)) entry.disable_recursion_pending();
    } else if (path.native().ends_with(suffix) && !entry->is_directory()) {
      std::string& name = names.emplace_back(path.lexically_relative(folder));
      name.resize(name.size() - suffix.size());
    }
  }
  std::ranges::sort(names);
  return names;
}

std::vector<fs::path> HlocFeatureFiles(const fs::path& folder) {
  if (fs::exists(folder / "features.h5")) return {folder / "features.h5"};
  std::vector<fs::path> files;
  for (const fs::path& file : fs::directory_iterator(folder)) {
    // hloc names the matches of feats-X.h5 feats-X_matches-Y_PAIRS.h5.
    const std::string name = file.filename();
    if (name.starts_with("feats-") && name.ends_with(".h5") &&
        name.find("_matches") == std::string::npos) {
      files.push_back(file);
    }
  }
  std::ranges::sort(files);
  return files;
}

void RequireUtf8(const std::string& name) {
  try {
    std::ignore = fs::path(name).u32string();
  } catch (const fs::filesystem_error&) {
    throw std::runtime_error("its name is not UTF-8, which this format needs; rename it");
  }
}

}  // namespace fovea::project
