// Reading any file as features or keypoints either throws an Error or gives arrays that agree.

#include <cstdint>
#include <string>

#include "files.h"
#include "fovea/client/feature_file.h"
#include "fovea/core/error.h"

namespace {

using fovea::fuzz::Require;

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
  const std::string file = fovea::fuzz::AsArchive({reinterpret_cast<const char*>(data), size});
  for (const auto check : {CheckFeatures, CheckKeypoints}) {
    try {
      check(file);
    } catch (const fovea::Error& error) {
      Require(error.reason() == fovea::Reason::kInvalidKeypoints);
    }
  }
  return 0;
}
