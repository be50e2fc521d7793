#include "fovea/cli/match_file.h"

#include <array>
#include <span>
#include <string>
#include <vector>

#include "fovea/files/json.h"
#include "fovea/files/npz.h"

namespace fovea::cli {
namespace {

using files::ArrayView;
using files::kBool;
using files::kFloat32;
using files::kFloat64;
using files::kInt32;
using files::TextOfLength;

constexpr int32_t kFormatVersion = 1;

// The lasting part of the header in protobuf's JSON.
std::u32string MetadataOf(const v1::MatchHeader& header) {
  v1::MatchHeader lasting;
  *lasting.mutable_options() = header.options();
  lasting.set_version(header.version());
  if (header.has_geometry()) {
    lasting.mutable_geometry()->set_kind(header.geometry().kind());
    *lasting.mutable_geometry()->mutable_options() = header.geometry().options();
  }
  return std::filesystem::path(files::ToJson(lasting)).u32string();
}

}  // namespace

void WriteMatchFile(const std::filesystem::path& file, const client::Result& a,
                    const client::Result& b, const client::MatchResult& result) {
  std::vector<int32_t> rows;
  std::vector<float> distances;
  std::vector<float> points_a;
  std::vector<float> points_b;
  for (const Match& match : result.matches) {
    const Keypoint& from = a.features.keypoints[match.query];
    const Keypoint& to = b.features.keypoints[match.train];
    rows.insert(rows.end(), {match.query, match.train});
    distances.push_back(match.distance);
    points_a.insert(points_a.end(), {from.x, from.y});
    points_b.insert(points_b.end(), {to.x, to.y});
  }
  const size_t count = result.matches.size();
  const std::array size_a = {a.header.width(), a.header.height()};
  const std::array size_b = {b.header.width(), b.header.height()};
  const std::u32string metadata = MetadataOf(result.header);
  std::vector<ArrayView> arrays = {
      {"matches", kInt32, {count, 2}, as_bytes(std::span(rows))},
      {"distances", kFloat32, {count}, as_bytes(std::span(distances))},
      {"points_a", kFloat32, {count, 2}, as_bytes(std::span(points_a))},
      {"points_b", kFloat32, {count, 2}, as_bytes(std::span(points_b))},
      {"image_size_a", kInt32, {2}, as_bytes(std::span(size_a))},
      {"image_size_b", kInt32, {2}, as_bytes(std::span(size_b))},
      {"metadata", TextOfLength(metadata.size()), {}, as_bytes(std::span(metadata))},
      {"format_version", kInt32, {}, as_bytes(std::span(&kFormatVersion, 1))}};
  if (const std::optional<TwoViewGeometry>& geometry = result.geometry) {
    arrays.push_back({"inliers", kBool, {count}, as_bytes(std::span(geometry->inliers))});
    const auto add = [&](const char* name, const std::optional<Matrix3>& matrix) {
      if (matrix) arrays.push_back({name, kFloat64, {3, 3}, as_bytes(std::span(*matrix))});
    };
    add("fundamental", geometry->fundamental);
    add("essential", geometry->essential);
    add("homography", geometry->homography);
  }
  files::WriteNpz(file, arrays);
}

}  // namespace fovea::cli
