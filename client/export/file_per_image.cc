// The formats that are no more than a file for each image: our .npz, and COLMAP's text.
#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <fstream>
#include <iterator>
#include <unordered_set>
#include <utility>

#include "fovea/client/feature_file.h"
#include "fovea/export/conventions.h"
#include "fovea/export/folders.h"
#include "fovea/export/output.h"
#include "fovea/export/stored_kind.h"
#include "fovea/files/atomic_file.h"

namespace fovea::exports {
namespace {

namespace fs = std::filesystem;

class FilePerImage : public Output {
 public:
  using WriteFile = void (*)(const fs::path&, const client::Result&);

  FilePerImage(fs::path folder, std::string suffix, WriteFile write, Writing writing)
      : folder_(std::move(folder)), suffix_(std::move(suffix)), write_(write), writing_(writing) {}

  Writing writing() const override { return writing_; }

  Presence Find(const Input& input) const override {
    return IsWritten(FileOf(input)) ? Presence::kReplaceable : Presence::kAbsent;
  }

  void Open(std::span<const Input> /*wanted*/, std::span<const Input> /*skipped*/) override {
    CreateFolder(folder_);
  }

  Writer Begin(const Input& input, std::string_view /*bytes*/) override {
    return [this, &input](const client::Result& result) {
      const fs::path file = FileOf(input);
      CreateFolder(file.parent_path());
      write_(file, result);
    };
  }

 protected:
  fs::path FileOf(const Input& input) const { return folder_ / (input.name + suffix_); }

 private:
  fs::path folder_;
  std::string suffix_;
  WriteFile write_;
  Writing writing_;
};

void WriteColmapText(const fs::path& path, const client::Result& result) {
  const Features& features = result.features;
  const size_t length = features.descriptor_format.length;
  files::AtomicFile file(path);
  fmt::memory_buffer line;
  const auto end_line = [&] {
    line.push_back('\n');
    if (std::fwrite(line.data(), line.size(), 1, file.stream()) != 1) file.Fail(errno);
    line.clear();
  };

  fmt::format_to(std::back_inserter(line), "{} {}", features.size(), length);
  end_line();
  for (size_t row = 0; row < features.size(); ++row) {
    const Keypoint& keypoint = features.keypoints[row];
    fmt::format_to(std::back_inserter(line), "{} {} {} {}", keypoint.x + kColmapPixelCentre,
                   keypoint.y + kColmapPixelCentre, Sigma(keypoint), Radians(keypoint));
    for (const std::byte value : features.descriptors.subspan(row * length, length)) {
      const fmt::format_int digits(std::to_integer<unsigned>(value));
      line.push_back(' ');
      line.append(digits.data(), digits.data() + digits.size());
    }
    end_line();
  }
  line.append(ColmapTextRecord(features));
  end_line();
  file.Commit();
}

// At most `count` bytes.
std::string PartOf(const fs::path& file, uintmax_t offset, size_t count) {
  std::string part(count, '\0');
  std::ifstream stream(file);
  stream.seekg(static_cast<std::streamoff>(offset)).read(part.data(), std::ssize(part));
  part.resize(stream.gcount());
  return part;
}

class ColmapText final : public FilePerImage {
 public:
  explicit ColmapText(const Settings& settings)
      : FilePerImage(settings.folder, ".txt", WriteColmapText, Writing::kHeavy),
        settings_(settings) {}

  // Any file that stays may be of another kind, since a run that replaced them may have been cut
  // short. Of those without a record, the first that tells its kind speaks for all.
  void Open(std::span<const Input> wanted, std::span<const Input> skipped) override {
    constexpr size_t kRecordBytes = 256;
    constexpr size_t kSampleBytes = size_t{1} << 18;
    FilePerImage::Open(wanted, skipped);
    std::unordered_set<std::string> replaced;
    for (const Input& input : wanted) replaced.insert(FileOf(input));
    bool has_guessed = false;
    for (const fs::path& file : fs::recursive_directory_iterator(
             settings_.folder, fs::directory_options::skip_permission_denied)) {
      if (file.extension() != ".txt" || replaced.contains(file) || !IsWritten(file)) continue;
      const uintmax_t tail = std::max<uintmax_t>(fs::file_size(file), kRecordBytes) - kRecordBytes;
      if (RequireKind(KindInColmapText(PartOf(file, tail, kRecordBytes)), file, settings_))
        continue;
      has_guessed = has_guessed ||
                    RequireKind(KindInColmapText(PartOf(file, 0, kSampleBytes)), file, settings_);
    }
  }

 private:
  Settings settings_;
};

}  // namespace

std::unique_ptr<Output> MakeNpzFiles(const Settings& settings) {
  return std::make_unique<FilePerImage>(settings.folder, ".npz", client::WriteFeatureFile,
                                        Output::Writing::kLight);
}

std::unique_ptr<Output> MakeColmapText(const Settings& settings) {
  return std::make_unique<ColmapText>(settings);
}

}  // namespace fovea::exports
