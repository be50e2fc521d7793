#include "fovea/cli/inputs.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <string_view>
#include <system_error>
#include <unordered_map>

#include "fovea/cli/usage_error.h"

namespace fovea::cli {
namespace {

namespace fs = std::filesystem;

bool HasImageExtension(const fs::path& file) {
  constexpr auto kExtensions = std::to_array<std::string_view>(
      {".avif", ".bmp", ".heic", ".heif", ".j2c", ".j2k", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpf", ".jpg", ".jpx", ".jxl", ".pbm", ".pgm", ".png", ".pnm",
       ".ppm", ".tif", ".tiff", ".webp"});
  std::string extension = file.extension();
  std::ranges::transform(extension, extension.begin(),
                         [](unsigned char letter) { return std::tolower(letter); });
  return std::ranges::find(kExtensions, extension) != kExtensions.end();
}

class Lister {
 public:
  void Add(const fs::path& path) {
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    if (error) {
      Fail(path, error.message());
    } else if (fs::is_directory(status)) {
      AddFolder(path);
    } else {
      listing_.inputs.push_back({path, path.filename()});
    }
  }

  Listing Finish() && { return std::move(listing_); }

 private:
  void Fail(const fs::path& path, std::string_view cause) {
    listing_.failures.push_back(fmt::format("{}: {}", path.string(), cause));
  }

  void AddFolder(const fs::path& folder) {
    const size_t first = listing_.inputs.size();
    const size_t failures = listing_.failures.size();
    Walk(folder, "");
    const std::span found = std::span(listing_.inputs).subspan(first);
    std::ranges::sort(found, {}, &Input::name);
    if (found.empty() && listing_.failures.size() == failures) Fail(folder, "it holds no images");
  }

  void Walk(const fs::path& folder, const std::string& prefix) {
    std::error_code error;
    const fs::path real_path = fs::canonical(folder, error);
    if (error) return Fail(folder, error.message());
    if (std::ranges::find(ancestors_, real_path) != ancestors_.end()) return;  // A link's cycle.

    ancestors_.push_back(real_path);
    for (fs::directory_iterator entry(folder, error); !error && entry != end(entry);
         entry.increment(error)) {
      const std::string name = entry->path().filename();
      if (name.starts_with('.')) continue;
      if (std::error_code ignored; entry->is_directory(ignored)) {
        Walk(entry->path(), prefix + name + '/');
      } else if (HasImageExtension(entry->path())) {
        AddFoundFile(*entry, prefix + name);
      }
    }
    if (error) Fail(folder, error.message());
    ancestors_.pop_back();
  }

  void AddFoundFile(const fs::directory_entry& entry, const std::string& name) {
    if (std::error_code error; entry.is_regular_file(error)) {
      listing_.inputs.push_back({entry.path(), name});
    } else {
      Fail(entry.path(), error ? error.message() : "it is not a regular file");
    }
  }

  Listing listing_;
  std::vector<fs::path> ancestors_;
};

void RequireDistinctNames(std::span<const Input> inputs) {
  std::unordered_map<std::string_view, const Input*> owners;
  for (const Input& input : inputs) {
    const auto [owner, is_new] = owners.emplace(input.name, &input);
    if (is_new) continue;
    throw UsageError(
        fmt::format("{} and {} would share the output name {}; give a folder that holds both, or "
                    "extract them to different folders",
                    owner->second->file, input.file, input.name));
  }
}

}  // namespace

Listing FindInputs(std::span<const std::string> paths) {
  Lister lister;
  for (const std::string& path : paths) lister.Add(path);
  return std::move(lister).Finish();
}

Listing ListInputs(std::span<const std::string> paths) {
  Listing listing = FindInputs(paths);
  RequireDistinctNames(listing.inputs);
  return listing;
}

}  // namespace fovea::cli
