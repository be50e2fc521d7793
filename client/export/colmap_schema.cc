#include "fovea/export/colmap_schema.h"

#include <fmt/core.h>

#include <array>
#include <string_view>
#include <utility>

#include "fovea/export/stored_kind.h"
#include "fovea/files/metadata.h"

namespace fovea::exports {
namespace {

// One schema for every version, each of which passes over what it does not know and adds what it
// lacks. The order of the columns matters, since COLMAP reads many by position.
//   3.8 and 3.9   have a position in `images`
//   3.10 to 3.13  have it in the first four columns of `pose_priors`
//   4             has it, and gravity, in the others. It would convert a table with a column
//                 `image_id` and lose the gravity, but does not take `IMAGE_ID` for one, as SQL
//                 does.
//   3.12 and on   have a rig for each camera and a frame for each image
constexpr const char* kSchema = R"(
  CREATE TABLE cameras (
    camera_id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, model INTEGER NOT NULL,
    width INTEGER NOT NULL, height INTEGER NOT NULL, params BLOB,
    prior_focal_length INTEGER NOT NULL);
  CREATE TABLE images (
    image_id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL CHECK (image_id BETWEEN 0 AND 2147483646),
    name TEXT NOT NULL UNIQUE, camera_id INTEGER NOT NULL REFERENCES cameras,
    prior_qw REAL, prior_qx REAL, prior_qy REAL, prior_qz REAL,
    prior_tx REAL, prior_ty REAL, prior_tz REAL);
  CREATE TABLE pose_priors (
    IMAGE_ID INTEGER UNIQUE REFERENCES images ON DELETE CASCADE,
    position BLOB, coordinate_system INTEGER NOT NULL, position_covariance BLOB,
    pose_prior_id INTEGER PRIMARY KEY NOT NULL,
    corr_data_id INTEGER, corr_sensor_id INTEGER, corr_sensor_type INTEGER,
    gravity BLOB DEFAULT x'000000000000F87F000000000000F87F000000000000F87F'); -- NaN is unknown.
  CREATE UNIQUE INDEX pose_prior_data_assignment
    ON pose_priors (corr_data_id, corr_sensor_id, corr_sensor_type);
  CREATE TRIGGER pose_prior_from_colmap_3 AFTER INSERT ON pose_priors WHEN NEW.corr_data_id IS NULL
  BEGIN
    UPDATE OR REPLACE pose_priors SET
      corr_data_id = NEW.image_id, corr_sensor_type = 0,
      corr_sensor_id = (SELECT camera_id FROM images WHERE image_id = NEW.image_id),
      gravity = coalesce(
        (SELECT gravity FROM pose_priors WHERE corr_data_id = NEW.image_id AND corr_sensor_type = 0),
        gravity)
    WHERE pose_prior_id = NEW.pose_prior_id;
  END;
  CREATE TABLE keypoints (
    image_id INTEGER PRIMARY KEY NOT NULL REFERENCES images ON DELETE CASCADE,
    rows INTEGER NOT NULL, cols INTEGER NOT NULL, data BLOB);
  CREATE TABLE descriptors (
    image_id INTEGER PRIMARY KEY NOT NULL REFERENCES images ON DELETE CASCADE,
    rows INTEGER NOT NULL, cols INTEGER NOT NULL, data BLOB);
  CREATE TABLE matches (
    pair_id INTEGER PRIMARY KEY NOT NULL, rows INTEGER NOT NULL, cols INTEGER NOT NULL, data BLOB);
  CREATE TABLE two_view_geometries (
    pair_id INTEGER PRIMARY KEY NOT NULL, rows INTEGER NOT NULL, cols INTEGER NOT NULL, data BLOB,
    config INTEGER NOT NULL, F BLOB, E BLOB, H BLOB, qvec BLOB, tvec BLOB);
  CREATE TABLE rigs (
    rig_id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL,
    ref_sensor_id INTEGER NOT NULL, ref_sensor_type INTEGER NOT NULL);
  CREATE UNIQUE INDEX rig_ref_sensor_assignment ON rigs (ref_sensor_id, ref_sensor_type);
  CREATE TABLE rig_sensors (
    rig_id INTEGER NOT NULL REFERENCES rigs ON DELETE CASCADE,
    sensor_id INTEGER NOT NULL, sensor_type INTEGER NOT NULL, sensor_from_rig BLOB);
  CREATE TABLE frames (
    frame_id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL,
    rig_id INTEGER NOT NULL REFERENCES rigs ON DELETE CASCADE);
  CREATE TABLE frame_data (
    frame_id INTEGER NOT NULL REFERENCES frames ON DELETE CASCADE,
    data_id INTEGER NOT NULL, sensor_id INTEGER NOT NULL, sensor_type INTEGER NOT NULL);
  CREATE UNIQUE INDEX frame_sensor_assignment ON frame_data (data_id, sensor_type);
)";

// Ours alone. COLMAP passes over it, and its deleting an image's descriptors deletes their row.
constexpr const char* kKindsTable = R"(
  CREATE TABLE IF NOT EXISTS fovea_descriptors (
    image_id INTEGER PRIMARY KEY NOT NULL REFERENCES descriptors ON DELETE CASCADE,
    descriptor_kind TEXT NOT NULL, distance TEXT NOT NULL);
)";

void RequireColmaps(const Sqlite& database, const std::filesystem::path& file) {
  constexpr auto kEveryVersionHas =
      std::to_array<std::pair<std::string_view, std::string_view>>({{"cameras", "params"},
                                                                    {"images", "camera_id"},
                                                                    {"keypoints", "data"},
                                                                    {"descriptors", "data"}});
  for (const auto& [table, column] : kEveryVersionHas) {
    if (database.Has(table, column)) continue;
    throw OutputError(
        fmt::format("{} is not a COLMAP database, since it has no {}.{}; choose another folder",
                    file.string(), table, column));
  }
}

// COLMAP stops at the first pair of unlike descriptors. One image speaks for all, since to reach
// `type` may take reading every descriptor.
void RequireSift(const Sqlite& database, const std::filesystem::path& file) {
  const std::string query =
      fmt::format("SELECT cols != 128 OR {} > 0 FROM descriptors WHERE rows > 0 LIMIT 1",
                  database.Has("descriptors", "type") ? "type" : "0");
  if (database.Integer(query) != 1) return;
  throw OutputError(
      fmt::format("{} holds features that COLMAP cannot match with SIFT's; choose another folder",
                  file.string()));
}

}  // namespace

bool PrepareColmapSchema(Sqlite& database, const std::filesystem::path& file) {
  // Only a new database takes it. Each page of an image costs four system calls, but still larger
  // pages would slow small images, since each rewrites a page of every table.
  database.Execute("PRAGMA page_size = 16384");
  bool is_new = false;
  database.Transact([&] {
    is_new = database.IsEmpty();
    if (is_new) {
      database.Execute(kSchema);
      return database.Execute(kKindsTable);
    }
    RequireColmaps(database, file);
    RequireSift(database, file);
  });
  return is_new;
}

void RequireKindInColmap(const Sqlite& database, const std::filesystem::path& file,
                         const Settings& settings) {
  constexpr int kMostImages = 50;
  std::optional<int64_t> image = -1;
  for (int tried = 0; tried < kMostImages; ++tried) {
    image = database.Integer("SELECT image_id FROM descriptors WHERE image_id > ? ORDER BY 1",
                             {*image});
    if (!image || RequireKind(KindInColmap(database, *image), file, settings)) return;
  }
}

void RecordKindInColmap(Sqlite& database, int64_t image_id, const Features& features) {
  if (!database.Has("fovea_descriptors")) {
    // Another program's database keeps its schema for as long as it holds COLMAP's usual kind.
    if (features.descriptor_kind == "RootSIFT") return;
    database.Execute(kKindsTable);
  }
  database.Row(
      "REPLACE INTO fovea_descriptors VALUES (?, ?, ?)",
      {image_id, features.descriptor_kind, files::DistanceOf(features.descriptor_format.type)});
}

}  // namespace fovea::exports
