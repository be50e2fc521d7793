#include "fovea/export/stored_kind.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <sstream>
#include <vector>

#include "fovea/files/metadata.h"

namespace fovea::exports {
namespace {

using files::kKindKey;

constexpr size_t kSiftLength = 128;
constexpr size_t kSurfLength = 64;
constexpr size_t kLeastRows = 32;
constexpr size_t kMostRows = 2000;
constexpr const char* kOther = "neither SIFT nor SURF";
constexpr std::string_view kTextRecord = "\n# descriptor_kind: ";

std::string_view WithoutVariants(std::string_view kind) { return kind.substr(0, kind.find(" (")); }

std::vector<float> AsFloats(std::span<const std::byte> bytes, DescriptorType type) {
  std::vector<float> values;
  if (type == DescriptorType::kFloat32) {
    values.resize(bytes.size() / sizeof(float));
    std::memcpy(values.data(), bytes.data(), bytes.size());
  } else {
    for (const std::byte value : bytes) values.push_back(std::to_integer<uint8_t>(value));
  }
  return values;
}

// Half of SURF's elements are sums of magnitudes, and so are never negative.
std::string SurfOrOther(std::span<const float> values, size_t length) {
  if (length != kSurfLength && length != 2 * kSurfLength) return kOther;
  const bool extended = length != kSurfLength;
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] < 0 && (extended ? i % 2 == 1 : i % 4 >= 2)) return kOther;
  }
  return extended ? "extended SURF" : "SURF";
}

// SIFT clips a unit vector at 0.2 and then lengthens it again, so its peak is hardly ever lower.
// Taking roots flattens it. The bounds leave a margin on photographs, drawings and noise.
std::string SiftOrRoot(std::vector<float> peaks) {
  std::ranges::sort(peaks);
  const auto percentile = [&](size_t percent) { return peaks[peaks.size() * percent / 100]; };
  constexpr float kClip = 0.195F;  // Less what rounding to bytes takes.
  if (percentile(5) >= kClip) return "SIFT";
  return percentile(15) < kClip && percentile(50) < 0.225F ? "RootSIFT" : "";
}

}  // namespace

bool StoredKind::Contradicts(const StoredKind& other) const {
  if (name.empty() || other.name.empty()) return false;
  if (is_guess || other.is_guess) return WithoutVariants(name) != WithoutVariants(other.name);
  return name != other.name;
}

StoredKind GuessKind(const Descriptors& descriptors) {
  const auto [type, length] = descriptors.format;
  const size_t rows = std::min(descriptors.size(), kMostRows);
  if (rows == 0) return {};
  const std::vector<float> values =
      AsFloats(descriptors.bytes.first(rows * descriptors.format.bytes()), type);
  if (IsHamming(type) || length != kSiftLength ||
      std::ranges::any_of(values, [](float v) { return v < 0; })) {
    return {type == DescriptorType::kFloat32 ? SurfOrOther(values, length) : kOther, true};
  }
  std::vector<float> peaks;
  bool is_unit = true;
  for (size_t i = 0; i < rows; ++i) {
    const auto row = std::span(values).subspan(i * length, length);
    const float norm = std::sqrt(std::transform_reduce(row.begin(), row.end(), row.begin(), 0.0F));
    if (!std::isnormal(norm)) continue;
    peaks.push_back(std::ranges::max(row) / norm);
    is_unit = is_unit && norm < 2;
  }
  if (peaks.size() < kLeastRows) return {};
  const std::string name = SiftOrRoot(std::move(peaks));
  const bool is_unscaled = type == DescriptorType::kFloat32 && !is_unit && !name.empty();
  return {is_unscaled ? "unscaled " + name : name, true};
}

StoredKind KindInColmap(const Sqlite& database, int64_t image_id) {
  if (database.Integer("SELECT 1 FROM sqlite_master WHERE name = 'fovea_descriptors'")) {
    std::string name = database.Bytes(
        "SELECT descriptor_kind FROM fovea_descriptors WHERE image_id = ?", {image_id});
    if (!name.empty()) return {std::move(name)};
  }
  const std::optional<int64_t> length =
      database.Integer("SELECT cols FROM descriptors WHERE image_id = ?", {image_id});
  if (length != kSiftLength) return {length > 0 ? kOther : "", true};
  const std::string bytes =
      database.Bytes("SELECT data FROM descriptors WHERE image_id = ?", {image_id});
  return GuessKind({as_bytes(std::span(bytes)), {DescriptorType::kUint8, kSiftLength}});
}

StoredKind KindInHloc(const Hdf5File& file, const std::string& image) {
  const std::string dataset = image + "/descriptors";
  if (std::string name = file.TextAttribute(dataset, kKindKey); !name.empty()) return {name};
  const Hdf5File::Shape shape = file.ShapeOf(dataset);
  if (shape.size() != 2) return {};
  const std::vector<float> columns = file.ReadFloats(dataset);
  std::vector<float> rows;
  for (size_t row = 0; row < std::min<size_t>(shape[1], kMostRows); ++row) {
    for (size_t i = 0; i < shape[0]; ++i) rows.push_back(columns[i * shape[1] + row]);
  }
  return GuessKind({as_bytes(std::span(rows)), {DescriptorType::kFloat32, shape[0]}});
}

StoredKind KindInOpenSfm(const files::NpzReader& file) {
  if (file.Has(kKindKey)) return {file.Read(kKindKey).AsciiText()};
  const files::Array array = file.Read("descriptors");
  if (array.size() == 0) return {};
  // Its bytes are HAHOG's, ORB's or AKAZE's.
  if (array.type != files::kFloat32 || array.shape.size() != 2) return {kOther, true};
  return GuessKind({array.data, {DescriptorType::kFloat32, array.shape[1]}});
}

StoredKind KindInColmapText(std::string_view text) {
  if (const size_t at = text.rfind(kTextRecord); at != std::string_view::npos) {
    text.remove_prefix(at + kTextRecord.size());
    return {std::string(text.substr(0, text.find(';')))};
  }
  std::istringstream numbers{std::string(text)};
  size_t rows = 0;
  size_t length = 0;
  if (!(numbers >> rows >> length) || length != kSiftLength) return {};
  constexpr size_t kKeypointColumns = 4;
  std::vector<uint8_t> bytes;
  float value = 0;
  for (size_t i = 0; numbers >> value; ++i) {
    if (i % (kKeypointColumns + length) < kKeypointColumns) continue;
    bytes.push_back(static_cast<uint8_t>(std::clamp(value, 0.0F, 255.0F)));
  }
  return GuessKind({as_bytes(std::span(bytes)), {DescriptorType::kUint8, length}});
}

std::string ColmapTextRecord(const Features& features) {
  return fmt::format("{}{}; {}: {}", kTextRecord.substr(1), features.descriptor_kind,
                     files::kDistanceKey, files::DistanceOf(features.descriptor_format.type));
}

bool RequireKind(const StoredKind& found, const std::filesystem::path& place,
                 const Settings& settings) {
  const std::string& wanted = settings.descriptor_kind;
  if (found.Contradicts({wanted})) {
    throw OutputError(fmt::format(
        "{} holds features of another kind: its descriptors are {:.100}{}, and cannot be matched "
        "with {}; extract with the same options as before, or choose another folder",
        place.string(), found.name, found.is_guess ? ", to judge by their values" : "", wanted));
  }
  if (!found.name.empty() && found.name != wanted) {
    settings.warn(
        fmt::format("{} holds {} with no record of its options; unless they were the same, it will "
                    "match poorly with {}",
                    place.string(), found.name, wanted));
  }
  return !found.name.empty();
}

}  // namespace fovea::exports
