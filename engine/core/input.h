#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "fovea/core/features.h"
#include "fovea/core/image.h"

namespace fovea {

// Keypoints to describe in place of detected ones.
struct SuppliedKeypoints {
  std::span<const Keypoint> keypoints;
  std::span<const int32_t> octaves;    // Empty, or one each. SIFT takes its level from these.
  std::span<const int32_t> class_ids;  // Empty, or one each.
};

// What to extract features from. It owns nothing.
struct ExtractInput {
  GreyView image;
  std::optional<GreyView> mask;  // 8-bit, of the image's size; zero excludes.
  std::optional<SuppliedKeypoints> keypoints;
};

// Each throws an Error that names what is wrong. The first two can run before anything is decoded.
void ValidateMaskSize(Size mask, Size image);
void Validate(const SuppliedKeypoints& supplied);
void Validate(const ExtractInput& input);

}  // namespace fovea
