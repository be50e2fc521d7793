#include "fovea/cli/inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <set>
#include <string_view>
#include <system_error>
#include <unordered_map>

#include "fovea/cli/usage_error.h"
#include "fovea/pairing/list_file.h"

namespace fovea::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kReadExtensions =
    " .avif .bmp .heic .heif .hif .insp .j2c .j2k .jfif .jp2 .jpe .jpeg .jpf .jpg .jpx .jxl .mpo"
    " .pbm .pgm .png .pnm .ppm .tif .tiff .webp ";

// Cameras' raw files, other images, and videos.
constexpr std::string_view kUnreadExtensions =
    " .3fr .ari .arw .bay .cr2 .cr3 .crw .dcr .dng .erf .fff .gpr .iiq .k25 .kdc .mef .mos .mrw"
    " .nef .nrw .orf .pef .raf .raw .rw2 .rwl .sr2 .srf .srw .x3f"
    " .apng .avifs .cin .dcm .dds .dib .dpx .ecw .exr .fit .fits .gif .hdr .heics .heifs .ico .jng"
    " .jps .jxr .nitf .ntf .pam .pcx .pfm .psb .psd .qoi .ras .sgi .sid .svg .tga .wdp .xcf"
    " .360 .3g2 .3gp .asf .avi .braw .flv .h264 .h265 .hevc .insv .lrf .lrv .m2ts .m4v .mjpeg"
    " .mjpg .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ogv .osv .r3d .vob .webm .wmv ";

std::string ExtensionOf(const fs::path& file) {
  std::string extension = file.extension();
  std::ranges::transform(extension, extension.begin(),
                         [](unsigned char letter) { return std::tolower(letter); });
  return extension;
}

bool IsAmong(const std::string& extension, std::string_view extensions) {
  return extensions.find(' ' + extension + ' ') != std::string_view::npos;
}

// An entry of a list as a name in the folder. Lists are also written on Windows, and by `find`,
// whose paths are whole or start from the current folder. Empty if there is no such file.
std::string NameIn(const fs::path& folder, const std::string& entry) {
  std::string with_slashes = entry;
  std::ranges::replace(with_slashes, '\\', '/');
  const auto whole = [](const fs::path& path) { return fs::absolute(path).lexically_normal(); };
  for (const fs::path& file : {folder / entry, folder / with_slashes, fs::path(entry)}) {
    const fs::path name = whole(file).lexically_relative(whole(folder));
    std::error_code ignored;
    if (!name.empty() && *name.begin() != ".." && fs::is_regular_file(folder / name, ignored)) {
      return name;
    }
  }
  return {};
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

  void AddListed(const fs::path& folder, const fs::path& list) {
    std::set<std::string> names;
    for (const pairing::ListLine& line : pairing::ReadListFile(list)) {
      if (std::string name = NameIn(folder, line.text); !name.empty()) {
        names.insert(std::move(name));
      } else {
        Fail(fmt::format("{}:{}", list.string(), line.number),
             fmt::format("{} has no file \"{:.200}\"", folder.string(), line.text));
      }
    }
    for (const std::string& name : names) listing_.inputs.push_back({folder / name, name});
    if (names.empty() && listing_.failures.empty()) Fail(list, "it lists no images");
  }

  Listing Finish() && {
    if (passed_over_.empty()) return std::move(listing_);
    std::vector<std::string> counts;
    counts.reserve(passed_over_.size());
    for (const auto& [extension, count] : passed_over_) {
      counts.push_back(fmt::format("{} {}", count, extension));
    }
    listing_.warning = fmt::format(
        "passed over images or videos that fovea does not read: {}; convert them to JPEG, PNG or "
        "TIFF if they are wanted",
        fmt::join(counts, ", "));
    return std::move(listing_);
  }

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
      const std::string extension = ExtensionOf(name);
      if (std::error_code ignored; entry->is_directory(ignored)) {
        Walk(entry->path(), prefix + name + '/');
      } else if (IsAmong(extension, kReadExtensions)) {
        AddFoundFile(*entry, prefix + name);
      } else if (IsAmong(extension, kUnreadExtensions)) {
        ++passed_over_[extension];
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
  std::map<std::string, size_t> passed_over_;  // By extension.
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

Listing ListInputs(std::span<const std::string> paths, const fs::path& list) {
  if (!list.empty()) {
    if (std::error_code ignored; paths.size() != 1 || !fs::is_directory(paths[0], ignored)) {
      throw UsageError(
          "--image-list names images in one folder; give that folder, and no other path");
    }
    Lister lister;
    lister.AddListed(paths[0], list);
    return std::move(lister).Finish();
  }
  Listing listing = FindInputs(paths);
  RequireDistinctNames(listing.inputs);
  return listing;
}

}  // namespace fovea::cli
