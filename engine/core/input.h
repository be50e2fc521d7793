#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "fovea/core/features.h"
#include "fovea/core/image.h"
#include "fovea/core/staged_jpeg.h"

namespace fovea {

// Keypoints to describe in place of detected ones.
struct SuppliedKeypoints {
  std::span<const Keypoint> keypoints;
  std::span<const int32_t> octaves;    // Empty, or one each. SIFT takes its level from these.
  std::span<const int32_t> class_ids;  // Empty, or one each.
};

// How pixels that a decoder has already reduced lie on the full image. Each stands for a square of
// `factor` pixels a side. Where that does not divide a side, the squares overhang one of its ends.
struct Reduction {
  Size full;
  int factor = 1;
  int overhang_left = 0;  // In the full image's pixels. What is not here is at the other end.
  int overhang_top = 0;

  Size reduced() const { return {(full.width - 1) / factor + 1, (full.height - 1) / factor + 1}; }
  bool operator==(const Reduction&) const = default;
};

// What to extract features from. It owns nothing.
struct ExtractInput {
  GreyView image;
  std::optional<GreyView> mask;  // 8-bit, of the full size; zero excludes.
  std::optional<SuppliedKeypoints> keypoints;
  std::optional<Reduction> reduction;  // If `image` is smaller than what all else refers to.
  std::optional<StagedJpeg> jpeg;      // In place of the pixels of `image`, which has their size.

  Size full_size() const { return reduction ? reduction->full : image.size; }
};

// Each throws an Error that names what is wrong. The first two can run before anything is decoded.
void ValidateMaskSize(Size mask, Size image);
void Validate(const SuppliedKeypoints& supplied);
void Validate(const ExtractInput& input);

}  // namespace fovea
