#include "fovea/client_testing/support.h"

#include <algorithm>
#include <random>

#include "fovea/client/internal/wire.h"
#include "fovea/files/system.h"

namespace fovea::client {
namespace {

namespace fs = std::filesystem;

template <typename T>
std::string BytesOf(std::span<const T> values) {
  return values.empty()
             ? ""
             : std::string(reinterpret_cast<const char*>(values.data()), values.size_bytes());
}

}  // namespace

TempFolder::TempFolder() : path_(fs::temp_directory_path() / ("test-" + files::RandomName())) {
  fs::create_directory(path_);
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::vector<std::string> TempFolder::Names() const {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(path_)) names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

std::string Contents(const fs::path& file) {
  return files::ReadFile(file, UINT64_MAX, Reason::kInternal);
}

Result RandomResult(size_t rows, DescriptorFormat format, bool supplied, unsigned seed) {
  std::mt19937 random(seed);
  const auto number = [&] { return std::uniform_real_distribution<float>(1, 100)(random); };
  const auto integer = [&] { return static_cast<int32_t>(random()); };
  internal::FeatureArrays arrays;
  for (size_t row = 0; row < rows; ++row) {
    arrays.keypoints.push_back({number(), number(), number(), number(), number()});
    arrays.octaves.push_back(integer());
    arrays.class_ids.push_back(integer());
    if (supplied) arrays.source_indices.push_back(integer());
  }
  arrays.descriptors.resize(rows * format.bytes());
  std::ranges::generate(arrays.descriptors, [&] { return static_cast<std::byte>(random()); });

  v1::ResultHeader header;
  header.set_width(640);
  header.set_height(480);
  header.set_exif_orientation(6);
  header.set_feature_count(rows);
  header.set_found_count(rows + 7);
  header.set_descriptor_type(static_cast<v1::DescriptorType>(format.type));
  header.set_descriptor_length(format.length);
  header.set_version("1.2.3");
  if (format.type == DescriptorType::kBinary) {
    header.mutable_options()->mutable_freak()->set_octaves(4);
  } else {
    header.mutable_options()->mutable_sift()->set_contrast_threshold(0.04);
  }
  Result result = internal::MakeResult(std::move(header), std::move(arrays));
  result.keypoints_supplied = supplied;
  return result;
}

v1::FeatureChunk ChunkOf(const Features& features, size_t first, size_t rows) {
  const size_t row_bytes = features.descriptor_format.bytes();
  v1::FeatureChunk chunk;
  chunk.set_count(rows);
  chunk.set_keypoints(BytesOf(features.keypoints.subspan(first, rows)));
  chunk.set_octaves(BytesOf(features.octaves.subspan(first, rows)));
  chunk.set_class_ids(BytesOf(features.class_ids.subspan(first, rows)));
  chunk.set_descriptors(BytesOf(features.descriptors.subspan(first * row_bytes, rows * row_bytes)));
  if (!features.source_indices.empty()) {
    chunk.set_source_indices(BytesOf(features.source_indices.subspan(first, rows)));
  }
  return chunk;
}

::testing::AssertionResult SameFeatures(const Features& a, const Features& b) {
  const auto differ = [](const char* what) {
    return ::testing::AssertionFailure() << "the " << what << " differ";
  };
  if (!std::ranges::equal(a.keypoints, b.keypoints)) return differ("keypoints");
  if (!std::ranges::equal(a.octaves, b.octaves)) return differ("octaves");
  if (!std::ranges::equal(a.class_ids, b.class_ids)) return differ("class ids");
  if (!std::ranges::equal(a.source_indices, b.source_indices)) return differ("source indices");
  if (!std::ranges::equal(a.descriptors, b.descriptors)) return differ("descriptors");
  if (a.descriptor_format != b.descriptor_format) return differ("descriptor formats");
  if (a.found_count != b.found_count) return differ("found counts");
  return ::testing::AssertionSuccess();
}

::testing::AssertionResult Fails(const std::function<void()>& action, Reason reason,
                                 const std::string& text) {
  try {
    action();
  } catch (const Error& error) {
    if (error.reason() == reason && std::string(error.what()).find(text) != std::string::npos) {
      return ::testing::AssertionSuccess();
    }
    return ::testing::AssertionFailure()
           << "it threw reason " << static_cast<int>(error.reason()) << ": " << error.what();
  }
  return ::testing::AssertionFailure() << "it threw nothing";
}

}  // namespace fovea::client
