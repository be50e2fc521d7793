// OpenSfM's folder of features. OpenDroneMap takes it to be complete as soon as it exists, so it is
// filled under a hidden name, and gets its own only when no image is missing.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <system_error>
#include <vector>

#include "fovea/client/request.h"
#include "fovea/core/error.h"
#include "fovea/export/conventions.h"
#include "fovea/export/folders.h"
#include "fovea/export/output.h"
#include "fovea/export/stored_kind.h"
#include "fovea/files/metadata.h"
#include "fovea/files/npz.h"
#include "fovea/image/colour.h"

namespace fovea::exports {
namespace {

namespace fs = std::filesystem;
namespace numpy = files;

constexpr std::string_view kSuffix = ".features.npz";
constexpr int64_t kFeaturesVersion = 3;
constexpr numpy::ElementType kInt64 = {'i', 8};

image::ColourImage DecodeColours(std::string_view bytes, const v1::ResultHeader& header) {
  // The server has taken the file, whatever its limits are, and has said how large it is.
  const image::Limits limits = {.max_encoded_bytes = UINT64_MAX,
                                .max_pixels = std::max(image::Limits().max_pixels,
                                                       uint64_t{header.width()} * header.height()),
                                .max_progressive_scans = UINT32_MAX};
  image::ColourImage colours =
      image::DecodeColour({std::as_bytes(std::span(bytes))}, {.stored_pixels = true}, limits);
  if (colours.size != SizeOf(header)) throw std::runtime_error("it has changed during the run");
  return colours;
}

void WriteFeatures(const fs::path& file, const Features& features,
                   const image::ColourImage& image) {
  const size_t count = features.size();
  const size_t length = features.descriptor_format.length;
  std::vector<size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t row) { return features.keypoints[row].size; });

  const auto [width, height] = image.size;
  const double side = std::max(width, height);
  const auto normalised = [&](float pixel, int extent) {
    return static_cast<float>((pixel + 0.5 - extent / 2.0) / side);
  };
  const auto nearest = [](float pixel, int extent) {
    return static_cast<int>(std::clamp<long>(std::lround(pixel), 0, extent - 1));
  };
  std::vector<std::array<float, 4>> points(count);
  std::vector<image::Rgb> colours(count);
  std::vector<float> descriptors(count * length);
  for (size_t i = 0; i < count; ++i) {
    const Keypoint& keypoint = features.keypoints[order[i]];
    points[i] = {normalised(keypoint.x, width), normalised(keypoint.y, height),
                 static_cast<float>(keypoint.size / side), keypoint.angle_deg};
    colours[i] = image.at(nearest(keypoint.x, width), nearest(keypoint.y, height));
    UnitDescriptor(features, order[i], std::span(descriptors).subspan(i * length, length));
  }

  const std::u32string kind = fs::path(features.descriptor_kind).u32string();
  const std::u32string distance =
      fs::path(numpy::DistanceOf(features.descriptor_format.type)).u32string();
  const std::vector<numpy::ArrayView> arrays = {
      {"points", numpy::kFloat32, {count, 4}, as_bytes(std::span(points))},
      {"descriptors", numpy::kFloat32, {count, length}, as_bytes(std::span(descriptors))},
      {"colors", numpy::kUint8, {count, 3}, as_bytes(std::span(colours))},
      {"segmentations", numpy::kFloat64, {0}, {}},
      {"instances", numpy::kFloat64, {0}, {}},
      {"segmentation_labels", numpy::kFloat64, {0}, {}},
      {numpy::kKindKey, numpy::TextOfLength(kind.size()), {}, as_bytes(std::span(kind))},
      {numpy::kDistanceKey,
       numpy::TextOfLength(distance.size()),
       {},
       as_bytes(std::span(distance))},
      {"OPENSFM_FEATURES_VERSION", kInt64, {}, as_bytes(std::span(&kFeaturesVersion, 1))}};
  CreateFolder(file.parent_path());
  numpy::WriteNpz(file, arrays);
}

// OpenSfM takes all the images of a project to be of one kind, so the first that tells its own
// speaks for all.
void RequireAlike(const fs::path& folder, const Settings& settings) {
  for (const fs::path& file : fs::recursive_directory_iterator(folder)) {
    if (!file.native().ends_with(kSuffix) || !IsWritten(file)) continue;
    try {
      if (RequireKind(KindInOpenSfm(numpy::NpzReader(file)), folder, settings)) return;
    } catch (const Error& error) {
      throw OutputError(fmt::format("cannot read {}: {}", file.string(), error.what()));
    }
  }
}

class OpenSfmFolder final : public Output {
 public:
  explicit OpenSfmFolder(const Settings& settings)
      : claim_(ClaimFolder(settings.folder)),
        folder_(settings.folder / "features"),
        is_published_(fs::exists(folder_)),
        filling_(is_published_ ? folder_ : settings.folder / ".features.partial"),
        resumes_(settings.resume) {
    if ((is_published_ || resumes_) && fs::exists(filling_)) {
      RequireAlike(filling_, settings);
    }
  }

  ~OpenSfmFolder() override {
    std::error_code unless_empty;
    if (!is_published_) fs::remove(filling_, unless_empty);
  }

  Writing writing() const override { return Writing::kHeavy; }

  Presence Find(const Input& input) const override {
    if (!IsWritten(FileOf(input))) return Presence::kAbsent;
    return is_published_ ? Presence::kFinal : Presence::kReplaceable;
  }

  void Open(std::span<const Input> /*wanted*/, std::span<const Input> /*skipped*/) override {
    if (!is_published_ && !resumes_) fs::remove_all(filling_);
    CreateFolder(filling_);
  }

  // Reading a file twice takes less memory than keeping every one that is on its way.
  Writer Begin(const Input& input, std::string_view bytes) override {
    const bool is_pipe = !IsWritten(input.file);
    return [this, &input, kept = std::string(is_pipe ? bytes : "")](const client::Result& result) {
      const image::ColourImage colours =
          DecodeColours(kept.empty() ? client::ReadImage(input.file).data() : kept, result.header);
      WriteFeatures(FileOf(input), result.features, colours);
    };
  }

  std::string Close(bool whole) override {
    if (is_published_ || !fs::exists(filling_)) return {};
    if (whole) {
      fs::rename(filling_, folder_);
      return {};
    }
    if (fs::is_empty(filling_)) return {};
    return fmt::format(
        "{} appears only when no image is missing; what is done waits in {}, and "
        "--skip-existing goes on from there",
        folder_.string(), filling_.string());
  }

 private:
  fs::path FileOf(const Input& input) const {
    return filling_ / (input.name + std::string(kSuffix));
  }

  files::UniqueFd claim_;
  fs::path folder_;
  bool is_published_;
  fs::path filling_;
  bool resumes_;
};

}  // namespace

std::unique_ptr<Output> MakeOpenSfmFolder(const Settings& settings) {
  return std::make_unique<OpenSfmFolder>(settings);
}

}  // namespace fovea::exports
