// COLMAP's database. It only ever gains rows, an image in each transaction, and every insertion
// names the columns of all versions, of which the database takes those that it has.
#include <fmt/core.h>

#include <array>
#include <cmath>
#include <limits>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "fovea/client/request.h"
#include "fovea/core/error.h"
#include "fovea/export/colmap_schema.h"
#include "fovea/export/conventions.h"
#include "fovea/export/exif.h"
#include "fovea/export/folders.h"
#include "fovea/export/framing.h"
#include "fovea/export/output.h"
#include "fovea/export/sqlite.h"

namespace fovea::exports {
namespace {

namespace fs = std::filesystem;

// Values of COLMAP's enumerations.
constexpr int64_t kCameraSensor = 0;
constexpr int64_t kSiftDescriptors = 0;
constexpr int64_t kWgs84 = 0;
constexpr int64_t kNoSystem = -1;

constexpr int64_t kCacheBytes = 16 << 20;  // More than an image, so no page is written twice.
constexpr int64_t kCheckpointBytes = 64 << 20;

using KeypointRow = std::array<float, 6>;  // x, y, and the affine frame by rows.

using Vector3 = std::array<double, 3>;

// What is known of an image beside its features.
struct Shot {
  const Input& input;
  Size size;
  const Exif& exif;
  std::optional<Vector3> gravity;
};

AffineFrame RoundFrame(const Keypoint& keypoint) {
  const float c = Sigma(keypoint) * std::cos(Radians(keypoint));
  const float s = Sigma(keypoint) * std::sin(Radians(keypoint));
  return {c, -s, s, c};
}

std::vector<KeypointRow> KeypointRows(const Features& features) {
  std::vector<KeypointRow> rows;
  rows.reserve(features.size());
  for (size_t i = 0; i < features.size(); ++i) {
    const Keypoint& keypoint = features.keypoints[i];
    const AffineFrame frame =
        features.affine_frames.empty() ? RoundFrame(keypoint) : features.affine_frames[i];
    rows.push_back({keypoint.x + kColmapPixelCentre, keypoint.y + kColmapPixelCentre, frame[0],
                    frame[1], frame[2], frame[3]});
  }
  return rows;
}

template <typename Values>
std::span<const std::byte> Blob(const Values& values) {
  return std::as_bytes(std::span(values));
}

class ColmapDatabase final : public Output {
 public:
  explicit ColmapDatabase(const Settings& settings)
      : file_(settings.folder / "database.db"), settings_(settings), cameras_(settings.cameras) {
    if (IsWritten(file_)) {
      Connect();
      last_seen_image_ = database_->Integer("SELECT max(image_id) FROM images").value();
    }
    if (cameras_.id && !(database_ && SizeOfCamera(*cameras_.id))) {
      throw Error(Reason::kInvalidOption,
                  fmt::format("{} has no camera {}", file_.string(), *cameras_.id));
    }
  }

  Writing writing() const override { return Writing::kInOrder; }

  // Keypoints without descriptors count: matches from other programs come that way.
  Presence Find(const Input& input) const override {
    constexpr std::string_view kQuery =
        "SELECT 1 FROM images i WHERE name = ? AND ("
        "EXISTS (SELECT 1 FROM keypoints WHERE image_id = i.image_id) OR "
        "EXISTS (SELECT 1 FROM descriptors WHERE image_id = i.image_id))";
    return database_ && database_->Integer(kQuery, {input.name}) ? Presence::kFinal
                                                                 : Presence::kAbsent;
  }

  void Open(std::span<const Input> /*wanted*/, std::span<const Input> skipped) override {
    CreateFolder(file_.parent_path());
    if (!cameras_.id) AdoptCameras(skipped);
  }

  Writer Begin(const Input& input, std::string_view bytes) override {
    Exif exif = ReadExif(bytes);
    const std::optional<Vector3> gravity = Gravity(bytes, exif);
    return [this, &input, exif = std::move(exif), gravity](const client::Result& result) {
      if (!database_) Connect();  // Only now, so that a run without results leaves no database.
      const Shot shot = {input, SizeOf(result.header), exif, gravity};
      database_->Transact([&] { AddFeatures(FindOrAddImage(shot), result.features); });
    };
  }

  std::string Close(bool /*whole*/) override {
    if (database_) UseWriteAheadLog();
    return {};
  }

 private:
  // As COLMAP would, so that readers and a writer need not wait for each other.
  void UseWriteAheadLog() try {
    database_->Execute("PRAGMA journal_mode = WAL");
  } catch (const OutputError&) {  // NOLINT(bugprone-empty-catch): either journal is sound.
  }

  void Connect() {
    const bool is_new = PrepareColmapSchema(database_.emplace(file_), file_);
    RequireKindInColmap(*database_, file_, settings_);
    if (is_new) {
      // A write-ahead log would write every page twice. A kill still spoils nothing, and a power
      // cut only what this run has made.
      database_->Execute("PRAGMA journal_mode = PERSIST; PRAGMA synchronous = OFF");
    } else {
      // A power cut may then lose the last images, but spoils nothing.
      database_->Execute("PRAGMA synchronous = NORMAL");
      UseWriteAheadLog();
    }
    const int64_t page_bytes = database_->Integer("PRAGMA page_size").value();
    database_->Execute(fmt::format("PRAGMA cache_size = {}; PRAGMA wal_autocheckpoint = {}",
                                   kCacheBytes / page_bytes, kCheckpointBytes / page_bytes)
                           .c_str());
  }

  // The camera of a listed image, with its size, if the flags would have given one like it.
  std::optional<std::pair<int64_t, Size>> FittingCameraOf(std::string_view name) const {
    const std::vector<int64_t> row = database_->Row(
        "SELECT camera_id, width, height FROM images JOIN cameras USING (camera_id) "
        "WHERE name = ?1 AND model = ?2 AND (length(?3) = 0 OR params = ?3)",
        {name, cameras_.model, Blob(cameras_.parameters)});
    if (row.empty()) return std::nullopt;
    return std::pair(row[0], Size{static_cast<int>(row[1]), static_cast<int>(row[2])});
  }

  void Adopt(int64_t camera, std::string_view name, Size size, const Exif& exif) {
    if (const auto key = SharingKey(cameras_.mode, name, size, exif)) {
      shared_cameras_.emplace(*key, camera);
    }
  }

  // Lets new images share the cameras of those that are there, so that two runs give what one
  // would. The database does not keep a camera's make, so one image of each camera is read again.
  void AdoptCameras(std::span<const Input> skipped) {
    std::unordered_set<int64_t> read;
    for (const Input& input : skipped) {
      const auto camera = FittingCameraOf(input.name);
      if (!camera) continue;
      Exif exif;
      if (cameras_.mode == CameraMode::kAuto && IsWritten(input.file) &&
          read.insert(camera->first).second) {
        exif = ReadExif(client::ReadImage(input.file).data());
      }
      Adopt(camera->first, input.name, camera->second, exif);
    }
  }

  // Likewise for what other runs have added while this one was going, where a name tells enough.
  void AdoptNewCameras(Size size) {
    database_->Run("SELECT image_id, name FROM images WHERE image_id > ? ORDER BY 1",
                   {last_seen_image_}, [&](const Sqlite::Record& image) {
                     last_seen_image_ = image.Integer(0);
                     const auto camera = FittingCameraOf(image.Text(1));
                     if (camera && camera->second == size)
                       Adopt(camera->first, image.Text(1), size, {});
                   });
  }

  std::optional<Size> SizeOfCamera(int64_t id) const {
    const auto row = database_->Row("SELECT width, height FROM cameras WHERE camera_id = ?", {id});
    if (row.empty()) return std::nullopt;
    return Size{static_cast<int>(row[0]), static_cast<int>(row[1])};
  }

  void RequireSize(int64_t camera, Size size, std::string_view cure) const {
    const Size wanted = SizeOfCamera(camera).value_or(Size());
    if (size == wanted) return;
    throw Error(Reason::kInvalidImage,
                fmt::format("it is {}x{}, but its camera, number {}, is {}x{}; {}", size.width,
                            size.height, camera, wanted.width, wanted.height, cure));
  }

  // An image that is listed without features keeps its camera and its position.
  int64_t FindOrAddImage(const Shot& shot) {
    const auto& [input, size, exif, gravity] = shot;
    const auto listed =
        database_->Row("SELECT image_id, camera_id FROM images WHERE name = ?", {input.name});
    if (!listed.empty()) {
      if (Find(input) == Presence::kFinal) {
        if (const auto camera = FittingCameraOf(input.name)) {
          Adopt(camera->first, input.name, camera->second, exif);
        }
        throw std::runtime_error("another program has added its features meanwhile");
      }
      RequireSize(listed[1], size, "the database lists another image under this name");
      return listed[0];
    }

    // Either every image has a frame or none has, and likewise every camera a rig.
    const bool with_frames = database_->Has("frames") && (HasRows("frames") || !HasRows("images"));
    const bool with_rigs = with_frames || (database_->Has("rigs") && HasRows("rigs"));
    const int64_t camera = FindOrAddCamera(shot);
    const int64_t image = AddImage(shot, camera);
    if (!with_rigs) return image;
    const int64_t rig = FindOrAddRig(camera);
    if (with_frames) {
      database_->Insert("frame_data", {{"frame_id", database_->Insert("frames", {{"rig_id", rig}})},
                                       {"data_id", image},
                                       {"sensor_id", camera},
                                       {"sensor_type", kCameraSensor}});
    }
    return image;
  }

  bool HasRows(std::string_view table) const {
    return database_->Integer(fmt::format("SELECT 1 FROM {} LIMIT 1", table)).has_value();
  }

  int64_t FindOrAddCamera(const Shot& shot) {
    const auto& [input, size, exif, gravity] = shot;
    const std::optional<std::string> key = SharingKey(cameras_.mode, input.name, size, exif);
    if (key && !shared_cameras_.contains(*key)) AdoptNewCameras(size);
    if (cameras_.id || (key && shared_cameras_.contains(*key))) {
      const int64_t shared = cameras_.id ? *cameras_.id : shared_cameras_.at(*key);
      RequireSize(shared, size, "only images of one size can share a camera");
      return shared;
    }
    const Intrinsics intrinsics = FirstIntrinsics(cameras_, size, exif);
    if (intrinsics.exif_is_absurd) {
      settings_.warn(fmt::format(
          "{}: its EXIF gives a focal length that no camera has, as after a resizing, so its "
          "camera gets a guess; give --camera-params if you know better",
          input.file));
    }
    const int64_t camera = database_->Insert(
        "cameras", {{"model", cameras_.model},
                    {"width", int64_t{size.width}},
                    {"height", int64_t{size.height}},
                    {"params", Blob(intrinsics.parameters)},
                    {"prior_focal_length", int64_t{intrinsics.focal_length_is_known}}});
    if (key) shared_cameras_.emplace(*key, camera);
    return camera;
  }

  int64_t FindOrAddRig(int64_t camera) {
    const std::optional<int64_t> rig = database_->Integer(
        "SELECT rig_id FROM rigs WHERE ref_sensor_id = ?1 AND ref_sensor_type = ?2 UNION ALL "
        "SELECT rig_id FROM rig_sensors WHERE sensor_id = ?1 AND sensor_type = ?2",
        {camera, kCameraSensor});
    if (rig) return *rig;
    return database_->Insert("rigs",
                             {{"ref_sensor_id", camera}, {"ref_sensor_type", kCameraSensor}});
  }

  int64_t AddImage(const Shot& shot, int64_t camera) {
    const std::optional<Vector3>& position = shot.exif.position;
    const auto axis = [&](size_t i) { return position ? Sqlite::Value((*position)[i]) : nullptr; };
    const int64_t image = database_->Insert("images", {{"name", shot.input.name},
                                                       {"camera_id", camera},
                                                       {"prior_tx", axis(0)},
                                                       {"prior_ty", axis(1)},
                                                       {"prior_tz", axis(2)}});
    const bool with_gravity = shot.gravity && database_->Has("pose_priors", "gravity");
    if (!with_gravity && !(position && database_->Has("pose_priors"))) return image;
    std::array<double, 9> unknown{};
    unknown.fill(std::numeric_limits<double>::quiet_NaN());
    const auto blob = [&](const std::optional<Vector3>& vector) {
      return vector ? Blob(*vector) : Blob(unknown).first(sizeof(Vector3));
    };
    // COLMAP 3 finds a prior by `image_id`, and expects a position in it.
    database_->Insert("pose_priors", {{"image_id", position ? Sqlite::Value(image) : nullptr},
                                      {"corr_data_id", image},
                                      {"corr_sensor_id", camera},
                                      {"corr_sensor_type", kCameraSensor},
                                      {"position", blob(position)},
                                      {"position_covariance", Blob(unknown)},
                                      {"gravity", blob(shot.gravity)},
                                      {"coordinate_system", position ? kWgs84 : kNoSystem}});
    return image;
  }

  void AddFeatures(int64_t image, const Features& features) {
    const int64_t rows = std::ssize(features.keypoints);
    const std::vector<KeypointRow> keypoints = KeypointRows(features);
    database_->Insert("keypoints", {{"image_id", image},
                                    {"rows", rows},
                                    {"cols", int64_t{std::tuple_size_v<KeypointRow>}},
                                    {"data", Blob(keypoints)}});
    database_->Insert("descriptors",
                      {{"image_id", image},
                       {"type", kSiftDescriptors},
                       {"rows", rows},
                       {"cols", static_cast<int64_t>(features.descriptor_format.length)},
                       {"data", features.descriptors}});
    RecordKindInColmap(*database_, image, features);
  }

  fs::path file_;
  Settings settings_;
  CameraSettings cameras_;
  std::optional<Sqlite> database_;
  std::unordered_map<std::string, int64_t> shared_cameras_;  // By their SharingKey.
  int64_t last_seen_image_ = 0;
};

}  // namespace

std::unique_ptr<Output> MakeColmapDatabase(const Settings& settings) {
  return std::make_unique<ColmapDatabase>(settings);
}

}  // namespace fovea::exports
