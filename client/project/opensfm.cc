// OpenSfM's folder of matches, with a file for each image. OpenDroneMap takes the folder to be
// complete as soon as it exists, so a new one is filled under a hidden name.
#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <numbers>
#include <stdexcept>

#include "fovea/export/folders.h"
#include "fovea/files/metadata.h"
#include "fovea/files/npz.h"
#include "fovea/project/files.h"
#include "fovea/project/pickle.h"
#include "fovea/project/project.h"

namespace fovea::project {
namespace {

namespace fs = std::filesystem;
namespace numpy = files;
using nlohmann::json;

constexpr std::string_view kFeaturesSuffix = ".features.npz";
constexpr std::string_view kMatchesSuffix = "_matches.pkl.gz";

// Keypoints are in longer sides from the centre. They are verified as if that were 1,000 pixels.
constexpr double kSidePx = 1000;

// An empty object if there is no such file.
json ReadJson(const fs::path& file) {
  if (!fs::exists(file)) return json::object();
  json parsed = json::parse(std::ifstream(file), nullptr, /*allow_exceptions=*/false);
  if (parsed.is_object()) return parsed;
  throw std::runtime_error(fmt::format("{} cannot be read as a JSON object", file.string()));
}

Lens::Projection ProjectionOf(std::string_view type) {
  using enum Lens::Projection;
  const auto is_any = [&](std::initializer_list<std::string_view> types) {
    return std::ranges::count(types, type) > 0;
  };
  if (is_any({"perspective", "brown", "radial", "simple_radial"})) return kPerspective;
  if (is_any({"fisheye", "fisheye_opencv", "fisheye62", "fisheye624"})) return kFisheye;
  if (is_any({"spherical", "equirectangular"})) return kSpherical;
  return type == "dual" ? kDual : kUnknown;
}

Lens LensOf(const json& camera, const json& exif) {
  const auto number = [&](const char* key, double absent = 0) { return camera.value(key, absent); };
  const std::string type = camera.value("projection_type", "perspective");
  const Lens::Projection projection = ProjectionOf(type);
  const double focal =
      projection == Lens::Projection::kSpherical ? std::numbers::inv_pi / 2 : number("focal");
  const double focal_x = number("focal_x", focal);
  // Without a focal length in EXIF or an override, OpenSfM gives every camera this one.
  constexpr double kDefaultFocal = 0.85;
  const bool is_guess = exif.value("focal_ratio", 0.0) == 0 && focal_x == kDefaultFocal;
  return {.model = type,
          .projection = projection,
          .shape = {number("transition")},
          .radial = {number("k1"), number("k2"), number("k3"), number("k4"), number("k5"),
                     number("k6")},
          .tangential = {number("p1"), number("p2")},
          .prism_x = {number("s0"), number("s1")},
          .prism_y = {number("s2"), number("s3")},
          .focal_is_known = focal_x > 0 && !is_guess,
          .focal_x = kSidePx * focal_x,
          .focal_y = kSidePx * number("focal_y", focal),
          .principal_x = kSidePx * number("c_x"),
          .principal_y = kSidePx * number("c_y")};
}

// OpenSfM keeps HAHOG's 128 numbers as bytes, and otherwise only ORB's and AKAZE's bits.
void TakeDescriptors(numpy::Array array, ImageFeatures& features) {
  constexpr size_t kHahogLength = 128;
  if (array.size() == 0) return;
  if (array.shape.size() != 2 || (array.type != numpy::kFloat32 && array.type != numpy::kUint8)) {
    throw std::runtime_error(
        fmt::format("`descriptors` is {}; it must be rows of uint8 or float32", array.Describe()));
  }
  const size_t length = array.shape[1];
  const auto bytes = length == kHahogLength ? DescriptorType::kUint8 : DescriptorType::kBinary;
  features.format = {array.type == numpy::kFloat32 ? DescriptorType::kFloat32 : bytes, length};
  features.descriptors = std::move(array.data);
}

std::vector<ImagePoint> KeypointsOf(const numpy::Array& points) {
  if (points.size() == 0) return {};
  if (points.shape.size() != 2 || points.shape[1] < 2 || !points.IsNumeric()) {
    throw std::runtime_error(
        fmt::format("`points` is {}; it must be rows that begin with x and y", points.Describe()));
  }
  const auto px = [&](size_t i) { return static_cast<float>(kSidePx * points.NumberAt(i)); };
  std::vector<ImagePoint> keypoints;
  for (size_t i = 0; i < points.size(); i += points.shape[1])
    keypoints.push_back({px(i), px(i + 1)});
  return keypoints;
}

class OpenSfmFolder final : public Project {
 public:
  explicit OpenSfmFolder(const fs::path& folder)
      : claim_(exports::ClaimFolder(folder)),
        folder_(folder),
        filling_(folder / (fs::exists(folder / "matches") ? "matches" : ".matches.partial")),
        cameras_(ReadJson(folder / "camera_models.json")) {
    names_ = NamesEndingIn(folder / "features", kFeaturesSuffix);
  }

  Rules DefaultRules() const override {
    Rules rules = CommonRules();
    v1::VerifyOptions& verify = *rules.verify;
    verify.set_model(v1::GEOMETRY_MODEL_FUNDAMENTAL);
    // OpenSfM allows 0.004 from the epipolar line in each image, and Sampson's error shares the
    // distance between the two.
    verify.set_max_error(0.004 * kSidePx / std::numbers::sqrt2);
    verify.set_confidence(0.9999);
    verify.set_min_inliers(20);
    return rules;
  }

  fs::path Destination() const override { return folder_ / "matches"; }

  std::string Caveat() const override {
    if (!cameras_.empty()) return {};
    return fmt::format(
        "{} has no camera_models.json, so every camera is taken for a pinhole; if one is not, run "
        "`opensfm extract_metadata` first",
        folder_.string());
  }

  bool StoresUnverified() const override { return false; }

  std::optional<pairing::Position> PositionOf(size_t image) const override {
    const json gps = ExifOf(image).value("gps", json::object());
    if (!gps.contains("latitude") || !gps.contains("longitude")) return std::nullopt;
    return pairing::Position{gps["latitude"], gps["longitude"]};
  }

  // It has no size, since OpenSfM looks for no watermarks.
  ImageFeatures Load(size_t image) const override {
    RequireUtf8(names_[image]);
    const numpy::NpzReader npz(folder_ / "features" /
                               (names_[image] + std::string(kFeaturesSuffix)));
    ImageFeatures features = {.keypoints = KeypointsOf(npz.Read("points"))};
    TakeDescriptors(npz.Read("descriptors"), features);
    if (npz.Has(numpy::kKindKey)) features.kind = npz.Read(numpy::kKindKey).AsciiText();
    if (cameras_.empty()) return features;
    const json exif = ExifOf(image);
    const auto camera = cameras_.find(exif.value("camera", ""));
    if (camera == cameras_.end()) {
      throw std::runtime_error("it has no camera in the project; run `opensfm extract_metadata`");
    }
    features.lens = LensOf(*camera, exif);
    return features;
  }

  void Review(const Reviewer& keep) override {
    for (size_t first = 0; first < names_.size(); ++first) {
      PickledMatches matches = Read(first);
      const size_t removed = std::erase_if(matches, [&](const auto& entry) {
        const auto& [name, pair] = entry;
        const std::optional<size_t> second = Find(name);
        return second && !keep({first, *second, pair.stamp, true, pair.rows.size()});
      });
      if (removed > 0) WritePickledMatches(FileOf(first), matches);
    }
  }

  void Add(std::vector<MatchedPair> pairs, const Rules& /*rules*/) override {
    constexpr size_t kEntryBytes = 200;
    for (const MatchedPair& pair : pairs) {
      PickledPair& entry = pending_[pair.first][names_[pair.second]];
      entry = {pair.KeptRows(), pair.stamp};
      pending_bytes_ += kEntryBytes + entry.rows.capacity() * sizeof(entry.rows[0]);
    }
    if (pending_bytes_ > kMaxPendingBytes) Commit();
  }

  void Commit() override {
    for (auto& [image, added] : pending_) {
      PickledMatches matches = Read(image);
      matches.merge(added);
      exports::CreateFolder(FileOf(image).parent_path());
      WritePickledMatches(FileOf(image), matches);
    }
    pending_.clear();
    pending_bytes_ = 0;
  }

  void Finish() override {
    if (filling_ != Destination() && fs::exists(filling_)) fs::rename(filling_, Destination());
  }

 private:
  json ExifOf(size_t image) const { return ReadJson(folder_ / "exif" / (names_[image] + ".exif")); }

  fs::path FileOf(size_t image) const {
    return filling_ / (names_[image] + std::string(kMatchesSuffix));
  }

  PickledMatches Read(size_t image) const {
    return exports::IsWritten(FileOf(image)) ? ReadPickledMatches(FileOf(image)) : PickledMatches();
  }

  files::UniqueFd claim_;
  fs::path folder_;
  fs::path filling_;
  json cameras_;
  std::map<size_t, PickledMatches> pending_;  // By the first image.
  size_t pending_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Project> OpenOpenSfmFolder(const fs::path& folder) {
  return std::make_unique<OpenSfmFolder>(folder);
}

}  // namespace fovea::project
