// Reading any file as features or keypoints either throws an Error or gives arrays that agree.
//
// Zip's checksums would stop nearly every mutation, so an input that does not start with "PK" is a
// list of entries, which is zipped first: a name, a newline and the contents, between separators.
#include <sys/mman.h>
#include <unistd.h>
#include <zip.h>

#include <cstdlib>
#include <string>
#include <string_view>

#include "fovea/client/feature_file.h"
#include "fovea/core/error.h"

namespace {

constexpr std::string_view kSeparator = "<entry>";

void Require(bool condition) {
  if (!condition) std::abort();
}

std::string Zip(std::string_view entries) {
  zip_source_t* memory = zip_source_buffer_create(nullptr, 0, 0, nullptr);
  zip_t* archive = zip_open_from_source(memory, ZIP_TRUNCATE, nullptr);
  zip_source_keep(memory);
  while (!entries.empty()) {
    std::string_view entry = entries.substr(0, entries.find(kSeparator));
    entries.remove_prefix(std::min(entries.size(), entry.size() + kSeparator.size()));
    const std::string name(entry.substr(0, std::min<size_t>(entry.find('\n'), 100)));
    entry.remove_prefix(std::min(entry.size(), name.size() + 1));
    zip_source_t* contents = zip_source_buffer(archive, entry.data(), entry.size(), 0);
    const zip_int64_t index = zip_file_add(archive, name.c_str(), contents, 0);
    if (index < 0) {
      zip_source_free(contents);
    } else {
      zip_set_file_compression(archive, index, ZIP_CM_STORE, 0);
    }
  }
  Require(zip_close(archive) == 0);

  std::string bytes;
  if (zip_stat_t stat; zip_source_stat(memory, &stat) == 0 && zip_source_open(memory) == 0) {
    bytes.resize(stat.size);
    zip_source_read(memory, bytes.data(), bytes.size());
    zip_source_close(memory);
  }
  zip_source_free(memory);
  return bytes;
}

std::string AsFile(std::string_view bytes) {
  static const int fd = memfd_create("npz", 0);
  Require(ftruncate(fd, 0) == 0);
  Require(bytes.empty() || pwrite(fd, bytes.data(), bytes.size(), 0) == std::ssize(bytes));
  return "/proc/self/fd/" + std::to_string(fd);
}

void CheckFeatures(const std::string& file) {
  const fovea::Features features = fovea::client::ReadFeatureFile(file).features;
  const size_t rows = features.size();
  Require(features.octaves.size() == rows && features.class_ids.size() == rows);
  Require(features.source_indices.empty() || features.source_indices.size() == rows);
  Require(features.affine_frames.empty() || features.affine_frames.size() == rows);
  Require(features.descriptors.size() == rows * features.descriptor_format.bytes());
}

void CheckKeypoints(const std::string& file) {
  const fovea::v1::SuppliedKeypoints supplied = fovea::client::ReadKeypoints(file, {});
  const size_t column_bytes = supplied.keypoints().size() / supplied.columns();
  const std::string& octaves = supplied.detected_octaves().octaves();
  Require(octaves.empty() || octaves.size() == column_bytes);
  Require(supplied.class_ids().empty() || supplied.class_ids().size() == column_bytes);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const std::string file = input.starts_with("PK") ? AsFile(input) : AsFile(Zip(input));
  for (const auto check : {CheckFeatures, CheckKeypoints}) {
    try {
      check(file);
    } catch (const fovea::Error& error) {
      Require(error.reason() == fovea::Reason::kInvalidKeypoints);
    }
  }
  return 0;
}
