// hloc's file of features. HDF5 has no transactions, and a program that dies while writing can
// spoil a whole file. So images go into a hidden copy, which takes the file's place at the end.
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <optional>
#include <system_error>
#include <vector>

#include "fovea/client/request.h"
#include "fovea/export/conventions.h"
#include "fovea/export/folders.h"
#include "fovea/export/hdf5_file.h"
#include "fovea/export/output.h"
#include "fovea/export/stored_kind.h"
#include "fovea/files/metadata.h"

namespace fovea::exports {
namespace {

namespace fs = std::filesystem;

// Marks `oris` in radians. hloc's own are degrees, and have no mark.
constexpr const char* kRadiansMark = "radians";

// A column for each keypoint. A few are made at a time, since rows that lie a power of two apart
// would evict each other from the cache.
std::vector<float> DescriptorColumns(const Features& features) {
  constexpr size_t kAtOnce = 16;
  const size_t length = features.descriptor_format.length;
  std::vector<float> columns(length * features.size());
  std::vector<float> units(length * kAtOnce);
  for (size_t first = 0; first < features.size(); first += kAtOnce) {
    const size_t count = std::min(kAtOnce, features.size() - first);
    for (size_t k = 0; k < count; ++k) {
      UnitDescriptor(features, first + k, std::span(units).subspan(k * length, length));
    }
    for (size_t i = 0; i < length; ++i) {
      for (size_t k = 0; k < count; ++k)
        columns[i * features.size() + first + k] = units[k * length + i];
    }
  }
  return columns;
}

// A pixel of the image that was searched, in pixels of the whole one.
float Uncertainty(const v1::ResultHeader& header) {
  const uint32_t side = std::max(header.width(), header.height());
  const uint32_t limit = header.options().max_size();
  return limit > 0 && limit < side ? static_cast<float>(side) / static_cast<float>(limit) : 1;
}

class HlocFile final : public Output {
 public:
  explicit HlocFile(const Settings& settings)
      : claim_(ClaimFolder(settings.folder)),
        file_(settings.folder / "features.h5"),
        in_radians_(settings.oris == AngleUnit::kRadians) {
    if (fs::is_symlink(file_)) file_ = fs::weakly_canonical(file_);
    copy_file_ = file_.parent_path() / fmt::format(".{}.partial", file_.filename().string());
    if (!fs::is_directory(file_) && !IsWritten(file_)) return;
    original_.emplace(file_, Hdf5File::Mode::kRead);
    RequireAlike(settings);
  }

  ~HlocFile() override {
    copy_.reset();
    std::error_code ignored;
    fs::remove(copy_file_, ignored);
  }

  Writing writing() const override { return Writing::kInOrder; }

  Presence Find(const Input& input) const override {
    return original_ && original_->Has(input.name + "/keypoints") ? Presence::kFinal
                                                                  : Presence::kAbsent;
  }

  void Open(std::span<const Input> /*wanted*/, std::span<const Input> /*skipped*/) override {
    fs::remove(copy_file_);
    if (original_) fs::copy_file(file_, copy_file_);
    copy_.emplace(copy_file_, original_ ? Hdf5File::Mode::kAdd : Hdf5File::Mode::kCreate);
  }

  Writer Begin(const Input& input, std::string_view /*bytes*/) override {
    return [this, &input](const client::Result& result) {
      try {
        Write(input.name + '/', result);
        has_grown_ = true;
        if (result.features.size() > INT16_MAX) crowded_.push_back(input.name);
      } catch (const std::exception& error) {
        is_sound_ = false;  // It may hold half an image.
        throw OutputError(error.what());
      }
    };
  }

  std::string Close(bool /*whole*/) override {
    if (!has_grown_) return {};
    if (!is_sound_) throw OutputError("nothing was added to " + file_.string());
    copy_->Close();
    // Or a power cut could leave neither the original nor the copy.
    const files::UniqueFd copy(open(copy_file_.c_str(), O_RDONLY | O_CLOEXEC));
    if (fsync(copy.get()) != 0) {
      throw OutputError(fmt::format("cannot write {}: {}", file_.string(), CauseOf(errno)));
    }
    fs::rename(copy_file_, file_);
    if (crowded_.empty()) return {};
    return fmt::format(
        "{}{} more than 32,767 features, which overflow the indices that hloc's own matchers "
        "write; "
        "match with fovea match-all, or extract with --max-features 32767",
        crowded_[0],
        crowded_.size() == 1 ? " has" : fmt::format(" and {} more have", crowded_.size() - 1));
  }

 private:
  // A matcher takes all the images of a file to be of one kind, so the first that tells its own
  // speaks for all.
  void RequireAlike(const Settings& settings) const {
    constexpr size_t kMostDatasets = 200;
    for (const std::string& dataset : original_->Datasets(kMostDatasets)) {
      const std::string image = dataset.substr(0, dataset.rfind('/'));
      RequireLayout(image + '/', settings.descriptor_length);
      if (RequireKind(KindInHloc(*original_, image), file_, settings)) return;
    }
  }

  void RequireLayout(const std::string& group, size_t descriptor_length) const {
    if (!original_->Has(group + "oris") || !original_->Has(group + "descriptors") ||
        !HasRows(group + "descriptors", descriptor_length)) {
      throw OutputError(
          fmt::format("{} holds something other than features of this kind; choose "
                      "another folder",
                      file_.string()));
    }
    if (original_->HasAttribute(group + "oris", kRadiansMark) == in_radians_) return;
    throw OutputError(fmt::format("{0} has its oris in {1}; add to it with --oris {1}",
                                  file_.string(), in_radians_ ? "degrees" : "radians"));
  }

  bool HasRows(const std::string& dataset, size_t rows) const {
    const Hdf5File::Shape shape = original_->ShapeOf(dataset);
    return shape.size() == 2 && shape[0] == rows;
  }

  void Write(const std::string& group, const client::Result& result) {
    const Features& features = result.features;
    std::vector<float> points;
    std::vector<float> scores;
    std::vector<float> scales;
    std::vector<float> oris;
    for (const Keypoint& keypoint : features.keypoints) {
      points.insert(points.end(), {keypoint.x, keypoint.y});
      scores.push_back(keypoint.response);
      scales.push_back(Sigma(keypoint));
      oris.push_back(in_radians_ ? Radians(keypoint) : keypoint.angle_deg);
    }
    const size_t count = features.size();
    copy_->Write(group + "keypoints", {count, 2}, points);
    copy_->SetAttribute(group + "keypoints", "uncertainty", Uncertainty(result.header));
    copy_->Write(group + "descriptors", {features.descriptor_format.length, count},
                 DescriptorColumns(features));
    copy_->SetAttribute(group + "descriptors", files::kKindKey, features.descriptor_kind);
    copy_->SetAttribute(group + "descriptors", files::kDistanceKey,
                        std::string(files::DistanceOf(features.descriptor_format.type)));
    copy_->Write(group + "scores", {count}, scores);
    copy_->Write(group + "scales", {count}, scales);
    copy_->Write(group + "oris", {count}, oris);
    if (in_radians_) copy_->SetAttribute(group + "oris", kRadiansMark, 1);
    copy_->Write(group + "image_size",
                 std::array<int64_t, 2>{result.header.width(), result.header.height()});
  }

  files::UniqueFd claim_;
  fs::path file_;
  fs::path copy_file_;
  bool in_radians_;
  std::optional<Hdf5File> original_;  // Stays open, so that nobody adds what we would then replace.
  std::optional<Hdf5File> copy_;
  std::vector<std::string> crowded_;  // Names of images.
  bool has_grown_ = false;
  bool is_sound_ = true;
};

}  // namespace

std::unique_ptr<Output> MakeHlocFile(const Settings& settings) {
  return std::make_unique<HlocFile>(settings);
}

}  // namespace fovea::exports
