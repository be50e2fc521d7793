// COLMAP's database. Pairs go in by transactions, and a table of our own, which COLMAP passes over,
// says which of them are ours and from which features they came.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <stdexcept>
#include <unordered_map>

#include "fovea/export/folders.h"
#include "fovea/export/sqlite.h"
#include "fovea/project/colmap_lens.h"
#include "fovea/project/project.h"

namespace fovea::project {
namespace {

namespace fs = std::filesystem;
using exports::Sqlite;
using Rows = std::vector<std::array<int32_t, 2>>;

constexpr int64_t kPairIdBase = 2147483647;
constexpr size_t kSiftLength = 128;
constexpr double kMaxSiftDistance = 358.4;  // 0.7 of a descriptor's length.
constexpr int64_t kCacheBytes = 64 << 20;   // More than a transaction, so no page is written twice.
constexpr int64_t kCheckpointBytes = 64 << 20;

// `match_count` shows when another matcher has replaced our rows.
constexpr const char* kStampsSchema = R"(
  CREATE TABLE IF NOT EXISTS fovea_pairs (
    pair_id INTEGER PRIMARY KEY NOT NULL, stamp INTEGER NOT NULL, match_count INTEGER NOT NULL))";

// COLMAP's TwoViewGeometry::ConfigurationType.
int64_t ConfigOf(GeometryKind kind) {
  switch (kind) {
    case GeometryKind::kCalibrated:
      return 2;
    case GeometryKind::kUncalibrated:
      return 3;
    case GeometryKind::kPlanarOrPanoramic:
      return 6;
    case GeometryKind::kWatermark:
      return 7;
    case GeometryKind::kDegenerate:
      break;
  }
  return 0;
}

template <typename Element>
std::vector<Element> ElementsOf(std::span<const std::byte> blob) {
  std::vector<Element> elements(blob.size() / sizeof(Element));
  std::copy_n(blob.begin(), elements.size() * sizeof(Element),
              std::as_writable_bytes(std::span(elements)).begin());
  return elements;
}

// A record of rows, columns and data. Returns the data.
std::span<const std::byte> MatrixOf(const Sqlite::Record& record, size_t element_bytes,
                                    std::string_view what) {
  const int64_t rows = record.Integer(0);
  const int64_t columns = record.Integer(1);
  const std::span<const std::byte> data = record.Blob(2);
  if (rows < 0 || rows > INT32_MAX || columns < 0 || columns > INT16_MAX ||
      rows * columns * element_bytes != data.size()) {
    throw std::runtime_error(fmt::format("its {} are {} bytes, which is not {} rows of {}", what,
                                         data.size(), rows, columns));
  }
  return data;
}

std::vector<ImagePoint> KeypointsOf(const Sqlite::Record& record) {
  const std::span<const std::byte> data = MatrixOf(record, sizeof(float), "keypoints");
  const size_t row_bytes = record.Integer(1) * sizeof(float);
  if (record.Integer(0) > 0 && row_bytes < sizeof(ImagePoint)) {
    throw std::runtime_error("its keypoints have fewer than two columns");
  }
  std::vector<ImagePoint> keypoints(record.Integer(0));
  for (size_t row = 0; row < keypoints.size(); ++row) {
    std::memcpy(&keypoints[row], &data[row * row_bytes], sizeof(ImagePoint));
  }
  return keypoints;
}

// The record's last column is their type, where SIFT's is 0.
std::vector<std::byte> DescriptorsOf(const Sqlite::Record& record) {
  const std::span<const std::byte> data = MatrixOf(record, 1, "descriptors");
  if (!data.empty() && (record.Integer(1) != kSiftLength || record.Integer(3) > 0)) {
    throw std::runtime_error("its descriptors are not SIFT's; match them with COLMAP");
  }
  return {data.begin(), data.end()};
}

class ColmapDatabase final : public Project {
 public:
  explicit ColmapDatabase(const fs::path& folder)
      : claim_(exports::ClaimFolder(folder)), file_(folder / "database.db"), database_(file_) {
    database_.Transact([&] {
      for (const char* table :
           {"cameras", "images", "keypoints", "descriptors", "matches", "two_view_geometries"}) {
        if (database_.Has(table)) continue;
        throw std::runtime_error(fmt::format(
            "{} is not a COLMAP database, since it has no table {}", file_.string(), table));
      }
      database_.Run("SELECT name, image_id FROM images ORDER BY name", {}, [&](const auto& image) {
        places_.emplace(image.Integer(1), names_.size());
        names_.emplace_back(image.Text(0));
        ids_.push_back(image.Integer(1));
      });
    });
    has_types_ = database_.Has("descriptors", "type");
    has_kinds_ = database_.Has("fovea_descriptors");
    ReadPositions();
    // A power cut may then lose the last pairs, but spoils nothing.
    const int64_t page_bytes = database_.Integer("PRAGMA page_size").value();
    database_.Execute(
        fmt::format(
            "PRAGMA synchronous = NORMAL; PRAGMA cache_size = {}; PRAGMA wal_autocheckpoint = {}",
            kCacheBytes / page_bytes, kCheckpointBytes / page_bytes)
            .c_str());
  }

  Rules DefaultRules() const override {
    Rules rules = CommonRules();
    rules.match.set_max_distance(kMaxSiftDistance);
    return rules;
  }

  fs::path Destination() const override { return file_; }

  std::string HowToVerify() const override {
    return "run one of COLMAP's matchers before its mapper, and it will verify them";
  }

  bool Precedes(size_t a, size_t b) const override { return ids_[a] < ids_[b]; }

  std::optional<pairing::Position> PositionOf(size_t image) const override {
    return positions_[image];
  }

  // It has a connection of its own, so that it waits neither for other readers nor for the writer.
  ImageFeatures Load(size_t image) const override {
    const Sqlite reader(file_);
    const auto read = [&](std::string_view what, std::string_view query, const auto& use) {
      bool found = false;
      reader.Run(query, {ids_[image]}, [&](const Sqlite::Record& record) {
        found = true;
        use(record);
      });
      if (!found) throw std::runtime_error(fmt::format("the database has no {} for it", what));
    };
    ImageFeatures features = {.format = {DescriptorType::kUint8, kSiftLength}};
    read("keypoints", "SELECT rows, cols, data FROM keypoints WHERE image_id = ?",
         [&](const Sqlite::Record& record) { features.keypoints = KeypointsOf(record); });
    read("descriptors",
         fmt::format("SELECT rows, cols, data, {} FROM descriptors WHERE image_id = ?",
                     has_types_ ? "type" : "0"),
         [&](const Sqlite::Record& record) { features.descriptors = DescriptorsOf(record); });
    read("camera",
         "SELECT model, params, prior_focal_length, width, height "
         "FROM images JOIN cameras USING (camera_id) WHERE image_id = ?",
         [&](const Sqlite::Record& camera) {
           features.lens = ColmapLens(camera.Integer(0), ElementsOf<double>(camera.Blob(1)),
                                      camera.Integer(2) != 0);
           features.size = {static_cast<int>(camera.Integer(3)),
                            static_cast<int>(camera.Integer(4))};
         });
    if (has_kinds_) {
      features.kind = reader.Bytes(
          "SELECT descriptor_kind FROM fovea_descriptors WHERE image_id = ?", {ids_[image]});
    }
    return features;
  }

  void Review(const Reviewer& keep) override {
    database_.Transact([&] {
      const std::string query = fmt::format(
          "SELECT pair_id, m.rows, g.rows, {} FROM matches m "
          "LEFT JOIN two_view_geometries g USING (pair_id) "
          "UNION ALL SELECT pair_id, NULL, rows, NULL FROM two_view_geometries "
          "WHERE pair_id NOT IN (SELECT pair_id FROM matches)",
          database_.Has("fovea_pairs") ? "(SELECT stamp FROM fovea_pairs f "
                                         "WHERE f.pair_id = m.pair_id AND match_count = m.rows)"
                                       : "NULL");
      std::vector<int64_t> unwanted;
      database_.Run(query, {}, [&](const Sqlite::Record& record) {
        const std::optional<StoredPair> pair = StoredPairOf(record);
        if (pair && !keep(*pair)) unwanted.push_back(record.Integer(0));
      });
      for (const char* table : {"matches", "two_view_geometries", "fovea_pairs"}) {
        const std::string removal = fmt::format("DELETE FROM {} WHERE pair_id = ?", table);
        for (const int64_t pair_id : unwanted) database_.Run(removal, {pair_id});
      }
    });
  }

  void Add(std::vector<MatchedPair> pairs, const Rules& rules) override {
    database_.Transact([&] {
      database_.Execute(kStampsSchema);
      for (const MatchedPair& pair : pairs) Insert(pair, FewestInliers(rules));
    });
  }

 private:
  // Priors were in `images` until 3.9, and a database may have both kinds.
  void ReadPositions() {
    positions_.resize(names_.size());
    if (database_.Has("images", "prior_tx")) {
      database_.Run(
          "SELECT image_id, prior_tx, prior_ty FROM images "
          "WHERE abs(prior_tx) <= 90 AND abs(prior_ty) <= 180 AND (prior_tx != 0 OR prior_ty != 0)",
          {}, [&](const Sqlite::Record& prior) {
            positions_[places_.at(prior.Integer(0))] = {prior.Real(1), prior.Real(2)};
          });
    }
    if (!database_.Has("pose_priors")) return;
    constexpr int64_t kCartesian = 1;
    constexpr double kMetresInDegree = 111'195;
    std::optional<std::vector<double>> origin;
    database_.Run(database_.Has("pose_priors", "corr_data_id")
                      ? "SELECT corr_data_id, position, coordinate_system FROM pose_priors "
                        "WHERE corr_sensor_type = 0"
                      : "SELECT image_id, position, coordinate_system FROM pose_priors",
                  {}, [&](const Sqlite::Record& prior) {
                    const auto image = places_.find(prior.Integer(0));
                    std::vector<double> at = ElementsOf<double>(prior.Blob(1));
                    if (image == places_.end() || at.size() != 3 || !std::isfinite(at[0] + at[1]))
                      return;
                    if (prior.Integer(2) == kCartesian) {  // Near the equator a degree is square.
                      if (!origin) origin = at;
                      for (size_t i = 0; i < 2; ++i)
                        at[i] = (at[i] - (*origin)[i]) / kMetresInDegree;
                    }
                    positions_[image->second] = {at[0], at[1]};
                  });
  }

  std::optional<StoredPair> StoredPairOf(const Sqlite::Record& record) const {
    const auto first = places_.find(record.Integer(0) / kPairIdBase);
    const auto second = places_.find(record.Integer(0) % kPairIdBase);
    if (first == places_.end() || second == places_.end()) return std::nullopt;
    StoredPair pair = {first->second, second->second};
    if (!record.IsNull(3)) pair.stamp = record.Integer(3);
    pair.is_verified = !record.IsNull(2);
    pair.kept = record.Integer(pair.is_verified ? 2 : 1);
    return pair;
  }

  // What is not inserted is NULL. A pose of zeros would mislead the global mapper.
  void Insert(const MatchedPair& pair, size_t fewest) {
    const int64_t id = ids_[pair.first] * kPairIdBase + ids_[pair.second];
    if (database_.Integer("SELECT 1 FROM matches WHERE pair_id = ?1 UNION ALL "
                          "SELECT 1 FROM two_view_geometries WHERE pair_id = ?1",
                          {id})) {
      return;  // One of COLMAP's matchers has been quicker.
    }
    Rows rows;
    if (pair.matches.size() >= fewest) {
      for (const Match& match : pair.matches) rows.push_back({match.query, match.train});
    }
    database_.Run("INSERT INTO matches (pair_id, rows, cols, data) VALUES (?, ?, 2, ?)",
                  {id, std::ssize(rows), as_bytes(std::span(rows))});
    database_.Run("INSERT OR REPLACE INTO fovea_pairs VALUES (?, ?, ?)",
                  {id, static_cast<int64_t>(pair.stamp), std::ssize(rows)});
    if (!pair.geometry) return;
    const TwoViewGeometry& geometry = *pair.geometry;
    const auto blob = [&](const std::optional<Matrix3>& matrix) {
      const bool known = matrix && geometry.kind != GeometryKind::kDegenerate;
      return known ? Sqlite::Value(as_bytes(std::span(*matrix))) : nullptr;
    };
    rows = pair.KeptRows();
    database_.Run(
        "INSERT INTO two_view_geometries (pair_id, rows, cols, data, config, F, E, H) "
        "VALUES (?, ?, 2, ?, ?, ?, ?, ?)",
        {id, std::ssize(rows), as_bytes(std::span(rows)), ConfigOf(geometry.kind),
         blob(geometry.fundamental), blob(geometry.essential), blob(geometry.homography)});
  }

  files::UniqueFd claim_;
  fs::path file_;
  Sqlite database_;
  bool has_types_ = false;
  bool has_kinds_ = false;
  std::vector<int64_t> ids_;
  std::unordered_map<int64_t, size_t> places_;  // By id.
  std::vector<std::optional<pairing::Position>> positions_;
};

}  // namespace

std::unique_ptr<Project> OpenColmapDatabase(const fs::path& folder) {
  return std::make_unique<ColmapDatabase>(folder);
}

}  // namespace fovea::project
