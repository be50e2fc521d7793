#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

namespace fovea {

// As in cv::KeyPoint: x runs right, y runs down, and the first pixel's centre is (0, 0).
struct Keypoint {
  float x = 0;
  float y = 0;
  float size = 0;        // Diameter in pixels.
  float angle_deg = -1;  // Clockwise from the x axis. In a supplied keypoint, negative is unknown.
  float response = 0;

  bool operator==(const Keypoint&) const = default;
};

// A 2x2 matrix, row by row, that takes a keypoint's normalised patch to offsets in the image's
// pixels. Its determinant is (size / 2)^2, and its first column points along the keypoint's angle.
using AffineFrame = std::array<float, 4>;

// kTwoBit is bytes of four cells each, which are compared as by OpenCV's NORM_HAMMING2.
enum class DescriptorType { kUint8 = 1, kFloat32 = 2, kBinary = 3, kTwoBit = 4 };

// Whether a distance is a count of what differs. Otherwise it is L2.
constexpr bool IsHamming(DescriptorType type) {
  return type == DescriptorType::kBinary || type == DescriptorType::kTwoBit;
}

struct DescriptorFormat {
  DescriptorType type = DescriptorType::kUint8;
  size_t length = 0;  // Elements a descriptor; 0 when only detecting.

  size_t bytes() const { return length * (type == DescriptorType::kFloat32 ? sizeof(float) : 1); }
  bool operator==(const DescriptorFormat&) const = default;
};

// The features of one image, an array for each column. Rows come strongest first, with ties by
// ascending y, x, size and angle; supplied keypoints keep the caller's order. Copies share memory.
struct Features {
  std::span<const Keypoint> keypoints;
  std::span<const int32_t> octaves;
  std::span<const int32_t> class_ids;
  std::span<const int32_t> source_indices;     // Empty unless keypoints were supplied.
  std::span<const AffineFrame> affine_frames;  // Empty without SiftOptions::affine.
  std::span<const std::byte> descriptors;      // size() rows of descriptor_format.bytes().
  DescriptorFormat descriptor_format;
  size_t found_count = 0;                   // Rows that there would be without max_features.
  std::optional<double> lowered_threshold;  // The detector's, if min_features lowered it.
  std::shared_ptr<const void> storage;      // Keeps the arrays alive.
  std::string descriptor_kind;              // See DescriptorKind. Empty without descriptors.

  size_t size() const { return keypoints.size(); }
};

}  // namespace fovea
