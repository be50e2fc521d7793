// The formats that are no more than a file for each image: our .npz, and COLMAP's text.
#include <fmt/format.h>

#include <cerrno>
#include <cstdio>
#include <iterator>
#include <utility>

#include "fovea/client/feature_file.h"
#include "fovea/client/internal/atomic_file.h"
#include "fovea/export/conventions.h"
#include "fovea/export/folders.h"
#include "fovea/export/output.h"

namespace fovea::exports {
namespace {

namespace fs = std::filesystem;

class FilePerImage final : public Output {
 public:
  using WriteFile = void (*)(const fs::path&, const client::Result&);

  FilePerImage(fs::path folder, std::string suffix, WriteFile write, Writing writing)
      : folder_(std::move(folder)), suffix_(std::move(suffix)), write_(write), writing_(writing) {}

  Writing writing() const override { return writing_; }

  Presence Find(const Input& input) const override {
    return IsWritten(FileOf(input)) ? Presence::kReplaceable : Presence::kAbsent;
  }

  void Open(std::span<const Input> /*skipped*/) override { CreateFolder(folder_); }

  Writer Begin(const Input& input, std::string_view /*bytes*/) override {
    return [this, &input](const client::Result& result) {
      const fs::path file = FileOf(input);
      CreateFolder(file.parent_path());
      write_(file, result);
    };
  }

 private:
  fs::path FileOf(const Input& input) const { return folder_ / (input.name + suffix_); }

  fs::path folder_;
  std::string suffix_;
  WriteFile write_;
  Writing writing_;
};

void WriteColmapText(const fs::path& path, const client::Result& result) {
  const Features& features = result.features;
  const size_t length = features.descriptor_format.length;
  client::internal::AtomicFile file(path);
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
  file.Commit();
}

}  // namespace

std::unique_ptr<Output> MakeNpzFiles(const Settings& settings) {
  return std::make_unique<FilePerImage>(settings.folder, ".npz", client::WriteFeatureFile,
                                        Output::Writing::kLight);
}

std::unique_ptr<Output> MakeColmapText(const Settings& settings) {
  return std::make_unique<FilePerImage>(settings.folder, ".txt", WriteColmapText,
                                        Output::Writing::kHeavy);
}

}  // namespace fovea::exports
