#include "fovea/cli/named_files.h"

#include <fmt/core.h>
#include <strings.h>

#include <cerrno>
#include <fstream>
#include <stdexcept>
#include <string>
#include <system_error>

#include "fovea/cli/usage_error.h"
#include "fovea/export/folders.h"
#include "fovea/files/atomic_file.h"
#include "fovea/picture/encode.h"

namespace fovea::cli {
namespace {

namespace fs = std::filesystem;

bool EndsIn(const fs::path& file, const char* extension) {
  return strcasecmp(file.extension().c_str(), extension) == 0;
}

}  // namespace

bool IsFeatureFile(const fs::path& file) { return EndsIn(file, ".npz"); }

void RequirePictureName(std::string_view flag, const fs::path& file) {
  if (EndsIn(file, ".png") || EndsIn(file, ".jpg") || EndsIn(file, ".jpeg")) return;
  throw UsageError(
      fmt::format("{} takes a name that ends in .png or .jpg, not \"{}\"", flag, file.string()));
}

void RequireNoInput(std::string_view flag, const fs::path& output,
                    std::initializer_list<fs::path> inputs) {
  for (const fs::path& input : inputs) {
    if (std::error_code missing; fs::equivalent(output, input, missing)) {
      throw UsageError(fmt::format("{} would replace the input {}", flag, input.string()));
    }
  }
}

void RefuseExport(const fs::path& file) {
  if (std::error_code missing; !fs::is_regular_file(file, missing)) return;
  std::string start(16, '\0');
  std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start));
  const char* const what =
      start.starts_with("\x89HDF")           ? "an HDF5 file, such as hloc's features or matches"
      : start.starts_with("SQLite format 3") ? "an SQLite database, such as COLMAP's"
      : file.native().ends_with("_matches.pkl.gz") ? "one of OpenSfM's files of matches"
                                                   : nullptr;
  if (what == nullptr) return;
  throw std::runtime_error(
      fmt::format("{} is {}. Only fovea match-all reads those; for a feature file, run fovea "
                  "extract without --format",
                  file.string(), what));
}

void CreateFolderOf(const fs::path& file) {
  if (file.has_parent_path()) exports::CreateFolder(file.parent_path());
}

void WritePicture(const fs::path& file, const image::ColourImage& picture) {
  const std::string bytes =
      EndsIn(file, ".png") ? picture::EncodePng(picture) : picture::EncodeJpeg(picture);
  CreateFolderOf(file);
  files::AtomicFile output(file);
  if (std::fwrite(bytes.data(), bytes.size(), 1, output.stream()) != 1) output.Fail(errno);
  output.Commit();
}

}  // namespace fovea::cli
