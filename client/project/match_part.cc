#include "fovea/project/match_part.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <stdexcept>

#include "fovea/core/version.h"
#include "fovea/files/json.h"
#include "fovea/files/npz.h"

namespace fovea::project {
namespace {

namespace fs = std::filesystem;
namespace numpy = files;

constexpr int32_t kFormatVersion = 1;
constexpr uint8_t kNotVerified = 0;  // The other kinds are GeometryKind's.
constexpr numpy::ElementType kUint64 = {'u', 8};

struct MatrixColumn {
  const char* name;
  std::optional<Matrix3> TwoViewGeometry::* matrix;
};

constexpr std::array kMatrices = {MatrixColumn{"fundamental", &TwoViewGeometry::fundamental},
                                  MatrixColumn{"essential", &TwoViewGeometry::essential},
                                  MatrixColumn{"homography", &TwoViewGeometry::homography}};
constexpr Matrix3 kNoMatrix = {NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN};

// What a file has for each pair.
struct PairColumns {
  std::vector<std::array<int32_t, 2>> images;
  std::vector<int32_t> match_counts;
  std::vector<int32_t> inlier_counts;
  std::vector<uint8_t> kinds;
  std::vector<uint64_t> stamps;
};

template <typename Element>
std::span<const std::byte> Bytes(const std::vector<Element>& elements) {
  return as_bytes(std::span(elements));
}

void Require(bool holds, std::string_view array) {
  if (!holds) throw std::runtime_error(fmt::format("`{}` does not fit the rest", array));
}

template <typename Element>
std::vector<Element> Read(const numpy::NpzReader& npz, const std::string& name,
                          numpy::ElementType type, std::optional<size_t> count) {
  const numpy::Array array = npz.Read(name);
  std::vector<Element> elements(array.data.size() / sizeof(Element));
  Require(array.type == type && Bytes(elements).size() == array.data.size() &&
              elements.size() == count.value_or(elements.size()),
          name);
  std::ranges::copy(array.data, as_writable_bytes(std::span(elements)).begin());
  return elements;
}

std::vector<std::string> ReadNames(const numpy::NpzReader& npz) {
  const numpy::Array array = npz.Read("names");
  Require(array.IsText(), "names");
  std::vector<std::string> names;
  std::u32string name(array.type.bytes / sizeof(char32_t), 0);
  for (size_t i = 0; i < array.size(); ++i) {
    std::ranges::copy(std::span(array.data).subspan(i * array.type.bytes, array.type.bytes),
                      as_writable_bytes(std::span(name)).begin());
    names.push_back(fs::path(name.substr(0, name.find(U'\0'))));
  }
  return names;
}

MatchPartIndex ReadIndex(const numpy::NpzReader& npz, PairColumns& columns) {
  if (const int32_t version = Read<int32_t>(npz, "format_version", numpy::kInt32, 1)[0];
      version != kFormatVersion) {
    throw std::runtime_error(fmt::format("its format version is {}, and this release reads only {}",
                                         version, kFormatVersion));
  }
  MatchPartIndex index = {ReadNames(npz)};
  columns.images = Read<std::array<int32_t, 2>>(npz, "pairs", numpy::kInt32, {});
  const size_t count = columns.images.size();
  columns.match_counts = Read<int32_t>(npz, "match_counts", numpy::kInt32, count);
  columns.inlier_counts = Read<int32_t>(npz, "inlier_counts", numpy::kInt32, count);
  columns.kinds = Read<uint8_t>(npz, "kinds", numpy::kUint8, count);
  columns.stamps = Read<uint64_t>(npz, "stamps", kUint64, count);
  for (size_t i = 0; i < count; ++i) {
    const bool is_verified = columns.kinds[i] != kNotVerified;
    const StoredPair& pair = index.pairs.emplace_back(StoredPair{
        static_cast<size_t>(columns.images[i][0]), static_cast<size_t>(columns.images[i][1]),
        columns.stamps[i], is_verified,
        static_cast<size_t>(is_verified ? columns.inlier_counts[i] : columns.match_counts[i])});
    Require(std::max(pair.first, pair.second) < index.names.size(), "pairs");
    Require(columns.match_counts[i] >= 0, "match_counts");
  }
  return index;
}

MatchPart ReadWhole(const numpy::NpzReader& npz) {
  PairColumns columns;
  MatchPartIndex index = ReadIndex(npz, columns);
  const size_t total =
      std::accumulate(columns.match_counts.begin(), columns.match_counts.end(), size_t{0});
  const auto rows = Read<std::array<int32_t, 2>>(npz, "matches", numpy::kInt32, total);
  const auto distances = Read<float>(npz, "distances", numpy::kFloat32, total);
  const auto inliers = Read<uint8_t>(npz, "inliers", numpy::kBool, total);
  MatchPart part = {std::move(index.names), {}, npz.Read("metadata").AsciiText()};
  for (size_t i = 0, next = 0; i < index.pairs.size(); ++i) {
    MatchedPair& pair = part.pairs.emplace_back(
        MatchedPair{index.pairs[i].first, index.pairs[i].second, columns.stamps[i]});
    if (index.pairs[i].is_verified) pair.geometry = {static_cast<GeometryKind>(columns.kinds[i])};
    for (const size_t end = next + columns.match_counts[i]; next < end; ++next) {
      pair.matches.push_back({rows[next][0], rows[next][1], distances[next]});
      if (pair.geometry) pair.geometry->inliers.push_back(inliers[next]);
    }
  }
  for (const auto [name, member] : kMatrices) {
    const auto matrices = Read<Matrix3>(npz, name, numpy::kFloat64, part.pairs.size());
    for (size_t i = 0; i < matrices.size(); ++i) {
      std::optional<TwoViewGeometry>& geometry = part.pairs[i].geometry;
      if (geometry && !std::isnan(matrices[i][0])) (*geometry).*member = matrices[i];
    }
  }
  return part;
}

template <typename Reader>
auto ReadNamingFile(const fs::path& file, Reader read) {
  try {
    return read(numpy::NpzReader(file));
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("cannot read {}: {}; remove it to match its pairs again",
                                         file.string(), error.what()));
  }
}

}  // namespace

std::string MetadataOf(const Rules& rules) {
  v1::MatchHeader header;
  *header.mutable_options() = rules.match;
  if (rules.verify) *header.mutable_geometry()->mutable_options() = *rules.verify;
  header.set_version(std::string(Version()));
  return files::ToJson(header);
}

void WriteMatchPart(const fs::path& file, std::span<const std::string> names,
                    std::span<const MatchedPair> pairs, const std::string& metadata) {
  std::map<size_t, int32_t> places;
  std::vector<std::u32string> used;
  const auto place = [&](size_t image) {
    const auto [entry, is_new] = places.try_emplace(image, used.size());
    if (is_new) used.push_back(fs::path(names[image]).u32string());
    return entry->second;
  };
  PairColumns columns;
  std::array<std::vector<Matrix3>, kMatrices.size()> matrices;
  std::vector<std::array<int32_t, 2>> rows;
  std::vector<float> distances;
  std::vector<uint8_t> inliers;
  const TwoViewGeometry none;
  for (const MatchedPair& pair : pairs) {
    const TwoViewGeometry& geometry = pair.geometry ? *pair.geometry : none;
    columns.images.push_back({place(pair.first), place(pair.second)});
    columns.match_counts.push_back(static_cast<int32_t>(pair.matches.size()));
    columns.inlier_counts.push_back(static_cast<int32_t>(geometry.inlier_count()));
    columns.kinds.push_back(pair.geometry ? static_cast<uint8_t>(geometry.kind) : kNotVerified);
    columns.stamps.push_back(pair.stamp);
    for (size_t i = 0; i < matrices.size(); ++i) {
      matrices[i].push_back((geometry.*kMatrices[i].matrix).value_or(kNoMatrix));
    }
    for (const Match& match : pair.matches) {
      rows.push_back({match.query, match.train});
      distances.push_back(match.distance);
    }
    inliers.insert(inliers.end(), geometry.inliers.begin(), geometry.inliers.end());
    inliers.resize(rows.size());
  }

  size_t width = 1;
  for (const std::u32string& name : used) width = std::max(width, name.size());
  std::u32string letters;
  for (const std::u32string& name : used) letters.append(name).append(width - name.size(), 0);
  const std::u32string text(metadata.begin(), metadata.end());
  const size_t count = pairs.size();
  std::vector<numpy::ArrayView> arrays = {
      {"names", numpy::TextOfLength(width), {used.size()}, as_bytes(std::span(letters))},
      {"pairs", numpy::kInt32, {count, 2}, Bytes(columns.images)},
      {"match_counts", numpy::kInt32, {count}, Bytes(columns.match_counts)},
      {"inlier_counts", numpy::kInt32, {count}, Bytes(columns.inlier_counts)},
      {"kinds", numpy::kUint8, {count}, Bytes(columns.kinds)},
      {"stamps", kUint64, {count}, Bytes(columns.stamps)},
      {"matches", numpy::kInt32, {rows.size(), 2}, Bytes(rows)},
      {"distances", numpy::kFloat32, {rows.size()}, Bytes(distances)},
      {"inliers", numpy::kBool, {rows.size()}, Bytes(inliers)},
      {"metadata", numpy::TextOfLength(text.size()), {}, as_bytes(std::span(text))},
      {"format_version", numpy::kInt32, {}, as_bytes(std::span(&kFormatVersion, 1))}};
  for (size_t i = 0; i < matrices.size(); ++i) {
    arrays.push_back({kMatrices[i].name, numpy::kFloat64, {count, 3, 3}, Bytes(matrices[i])});
  }
  numpy::WriteNpz(file, arrays);
}

MatchPart ReadMatchPart(const fs::path& file) { return ReadNamingFile(file, ReadWhole); }

MatchPartIndex ReadMatchPartIndex(const fs::path& file) {
  return ReadNamingFile(file, [](const numpy::NpzReader& npz) {
    PairColumns columns;
    return ReadIndex(npz, columns);
  });
}

}  // namespace fovea::project
