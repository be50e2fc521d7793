#include "fovea/client/feature_file.h"

#include <fmt/core.h>
#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <vector>

#include "fovea/client/internal/wire.h"
#include "fovea/convert/options.h"
#include "fovea/core/error.h"
#include "fovea/core/options.h"
#include "fovea/files/json.h"
#include "fovea/files/metadata.h"
#include "fovea/files/npz.h"

namespace fovea::client {
namespace {

namespace json = google::protobuf::util;
using files::Array;
using files::ArrayView;
using files::ElementType;
using files::NpzReader;
using files::RefuseFile;
using internal::kKeypointColumns;

constexpr int32_t kFormatVersion = 1;

std::string JsonMember(std::string_view key, std::string_view text) {
  google::protobuf::Value value;
  value.set_string_value(std::string(text));
  return fmt::format(R"("{}":{},)", key, files::ToJson(value));
}

// The metadata is the lasting part of the header in protobuf's JSON, after what the features are.
std::u32string MetadataOf(const Result& result) {
  const v1::ResultHeader& header = result.header;
  v1::ResultHeader lasting;
  *lasting.mutable_options() = header.options();
  lasting.set_exif_orientation(header.exif_orientation());
  lasting.set_found_count(header.found_count());
  if (header.has_lowered_threshold()) lasting.set_lowered_threshold(header.lowered_threshold());
  lasting.set_version(header.version());
  std::string members = JsonMember("algorithm", convert::AlgorithmName(header.options()));
  const Features& features = result.features;
  if (features.descriptor_format.length > 0) {
    const std::string& kind = features.descriptor_kind;
    members += JsonMember(files::kKindKey, kind.empty() ? convert::KindOf(header.options()) : kind);
    members += JsonMember(files::kDistanceKey, files::DistanceOf(features.descriptor_format.type));
  }
  const std::string text = files::ToJson(lasting).insert(1, members);
  return std::filesystem::path(text).u32string();  // The standard library's only UTF-8 decoder.
}

// Nothing, unless fovea wrote it.
std::optional<v1::ResultHeader> ReadMetadata(const NpzReader& npz) {
  if (!npz.Has("metadata") || !npz.Has("format_version")) return std::nullopt;
  json::JsonParseOptions style;
  style.ignore_unknown_fields = true;
  v1::ResultHeader header;
  if (!json::JsonStringToMessage(npz.Read("metadata").AsciiText(), &header, style).ok() ||
      !header.has_options()) {
    return std::nullopt;
  }
  return header;
}

struct KindRecord {
  std::string kind;
  std::string distance;
};

// Empty in a file of release 0.1, whose options tell instead.
KindRecord ReadKindRecord(const NpzReader& npz) {
  google::protobuf::Struct metadata;
  if (!json::JsonStringToMessage(npz.Read("metadata").AsciiText(), &metadata).ok()) return {};
  auto& members = *metadata.mutable_fields();
  return {members[files::kKindKey].string_value(), members[files::kDistanceKey].string_value()};
}

std::vector<Keypoint> ReadKeypointRows(const NpzReader& npz) {
  const Array array = npz.Read("keypoints");
  if (array.shape == files::Shape{0}) return {};  // What numpy makes of an empty list.
  if (array.shape.size() != 2 || array.shape[1] < 3 || !array.IsNumeric()) {
    RefuseFile(
        fmt::format("`keypoints` is {}; it must hold numbers in rows of x, y, size and "
                    "optionally angle and response",
                    array.Describe()));
  }
  const size_t columns = array.shape[1];
  std::vector<Keypoint> keypoints(array.shape[0]);
  for (size_t row = 0; row < keypoints.size(); ++row) {
    const auto at = [&](size_t column, float absent = 0) {
      return column < columns ? static_cast<float>(array.NumberAt(row * columns + column)) : absent;
    };
    keypoints[row] = {at(0), at(1), at(2), at(3, Keypoint().angle_deg), at(4)};
  }
  return keypoints;
}

std::vector<int32_t> ReadIntegers(const NpzReader& npz, const std::string& name, size_t count) {
  const Array array = npz.Read(name);
  if (!array.IsNumeric() || array.size() != count) {
    RefuseFile(fmt::format("`{}` is {}; it must hold {} integers", name, array.Describe(), count));
  }
  std::vector<int32_t> values(count);
  for (size_t i = 0; i < count; ++i) {
    const double value = array.NumberAt(i);
    if (value != std::floor(value) || value < INT32_MIN || value > INT32_MAX) {
      RefuseFile(fmt::format("`{}` holds {}, which is not a 32-bit integer", name, value));
    }
    values[i] = static_cast<int32_t>(value);
  }
  return values;
}

std::vector<int32_t> ReadIntegersIfAny(const NpzReader& npz, const std::string& name,
                                       size_t count) {
  return npz.Has(name) ? ReadIntegers(npz, name, count) : std::vector<int32_t>();
}

std::vector<AffineFrame> ReadAffineFrames(const NpzReader& npz, size_t count) {
  const Array array = npz.Read("affine");
  if (!array.IsNumeric() || array.shape != files::Shape{count, 2, 2}) {
    RefuseFile(
        fmt::format("`affine` is {}; it must hold {} matrices of 2x2", array.Describe(), count));
  }
  std::vector<AffineFrame> frames(count);
  size_t next = 0;
  for (AffineFrame& frame : frames) {
    for (float& value : frame) value = static_cast<float>(array.NumberAt(next++));
  }
  return frames;
}

Result ReadResult(const NpzReader& npz) {
  if (const int32_t version = ReadIntegers(npz, "format_version", 1)[0];
      version != kFormatVersion) {
    RefuseFile(fmt::format("its format version is {}, and this release reads only {}", version,
                           kFormatVersion));
  }
  std::optional<v1::ResultHeader> header = ReadMetadata(npz);
  if (!header) RefuseFile("its `metadata` is missing or is not fovea's");

  internal::FeatureArrays arrays;
  arrays.keypoints = ReadKeypointRows(npz);
  const size_t count = arrays.keypoints.size();
  arrays.octaves = ReadIntegers(npz, "octave", count);
  arrays.class_ids = ReadIntegers(npz, "class_id", count);
  arrays.source_indices = ReadIntegersIfAny(npz, "source_index", count);
  if (header->options().sift().affine()) arrays.affine_frames = ReadAffineFrames(npz, count);

  Array descriptors = npz.Read("descriptors");
  const bool floats = descriptors.type == files::kFloat32;
  if (descriptors.shape.size() != 2 || descriptors.shape[0] != count ||
      descriptors.shape[1] > UINT32_MAX || (!floats && descriptors.type != files::kUint8)) {
    RefuseFile(fmt::format("`descriptors` is {}; it must be {} rows of uint8 or float32",
                           descriptors.Describe(), count));
  }
  arrays.descriptors = std::move(descriptors.data);
  const KindRecord record = ReadKindRecord(npz);
  // In release 0.1, only FREAK's bytes were bits.
  DescriptorType type = record.distance.empty() && header->options().has_freak()
                            ? DescriptorType::kBinary
                            : DescriptorType::kUint8;
  for (const DescriptorType each : {DescriptorType::kBinary, DescriptorType::kTwoBit}) {
    if (record.distance == files::DistanceOf(each)) type = each;
  }
  header->set_descriptor_type(floats ? v1::DESCRIPTOR_TYPE_FLOAT32
                                     : static_cast<v1::DescriptorType>(type));
  header->set_descriptor_kind(record.kind);
  header->set_descriptor_length(descriptors.shape[1]);

  const std::vector<int32_t> size = ReadIntegers(npz, "image_size", 2);
  if (size[0] < 0 || size[1] < 0) RefuseFile("`image_size` is negative");
  header->set_width(size[0]);
  header->set_height(size[1]);
  header->set_feature_count(count);
  return internal::MakeResult(*std::move(header), std::move(arrays));
}

// Names the other .npz files that lie about in a project.
void RefuseRelatives(const NpzReader& npz) {
  if (npz.Has("keypoints")) return;
  if (npz.Has("matches")) RefuseFile("it is a file of matches, and holds no features");
  if (npz.Has("points") && npz.Has("descriptors")) {
    RefuseFile(
        "it holds features in OpenSfM's form; for fovea's, run fovea extract without --format");
  }
}

template <typename Read>
auto ReadNamingFile(const std::filesystem::path& file, Read read) {
  try {
    const NpzReader npz(file);
    RefuseRelatives(npz);
    return read(npz);
  } catch (const Error& error) {
    RefuseFile(fmt::format("cannot read {}: {}", file.string(), error.what()));
  }
}

}  // namespace

void WriteFeatureFile(const std::filesystem::path& file, const Result& result) {
  const Features& features = result.features;
  const size_t count = features.size();
  const DescriptorFormat format = features.descriptor_format;
  const ElementType descriptor_type =
      format.type == DescriptorType::kFloat32 ? files::kFloat32 : files::kUint8;
  const std::array<uint32_t, 2> size = {result.header.width(), result.header.height()};
  const std::u32string metadata = MetadataOf(result);

  std::vector<ArrayView> arrays = {
      {"keypoints", files::kFloat32, {count, kKeypointColumns}, as_bytes(features.keypoints)},
      {"octave", files::kInt32, {count}, as_bytes(features.octaves)},
      {"class_id", files::kInt32, {count}, as_bytes(features.class_ids)},
      {"descriptors", descriptor_type, {count, format.length}, features.descriptors},
      {"image_size", files::kInt32, {size.size()}, as_bytes(std::span(size))},
      {"metadata", files::TextOfLength(metadata.size()), {}, as_bytes(std::span(metadata))},
      {"format_version", files::kInt32, {}, as_bytes(std::span(&kFormatVersion, 1))}};
  if (result.keypoints_supplied) {
    arrays.push_back({"source_index", files::kInt32, {count}, as_bytes(features.source_indices)});
  }
  if (result.header.options().sift().affine()) {
    arrays.push_back({"affine", files::kFloat32, {count, 2, 2}, as_bytes(features.affine_frames)});
  }
  files::WriteNpz(file, arrays);
}

Result ReadFeatureFile(const std::filesystem::path& file) {
  return ReadNamingFile(file, [](const NpzReader& npz) {
    Result result = ReadResult(npz);
    result.keypoints_supplied = npz.Has("source_index");
    return result;
  });
}

v1::SuppliedKeypoints ReadKeypoints(const std::filesystem::path& file,
                                    const v1::ExtractOptions& /*options*/) {
  return ReadNamingFile(file, [](const NpzReader& npz) {
    const std::vector<Keypoint> keypoints = ReadKeypointRows(npz);
    const std::vector<int32_t> class_ids = ReadIntegersIfAny(npz, "class_id", keypoints.size());
    const std::vector<int32_t> octaves = ReadIntegersIfAny(npz, "octave", keypoints.size());
    const SuppliedKeypoints supplied = {keypoints, octaves, class_ids};
    Validate(supplied);
    v1::SuppliedKeypoints packed = PackKeypoints(supplied);
    if (octaves.empty()) return packed;
    v1::DetectedOctaves& detected = *packed.mutable_detected_octaves();
    detected.mutable_octaves()->swap(*packed.mutable_octaves());
    if (const auto writer = ReadMetadata(npz)) *detected.mutable_options() = writer->options();
    return packed;
  });
}

}  // namespace fovea::client
