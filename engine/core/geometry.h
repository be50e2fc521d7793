// What goes into geometric verification, and what comes out. fovea/v1/geometry.proto explains each
// field.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "fovea/core/option.h"

namespace fovea {

struct ImagePoint {
  float x = 0;
  float y = 0;
};

struct Camera {
  int width = 0;  // 0 if the size is not known.
  int height = 0;
  double focal_x = 0;  // 0 if it is not known.
  std::optional<double> focal_y;
  std::optional<double> principal_x;
  std::optional<double> principal_y;
};

// An image as verification sees it: where each row of its descriptors lies, and its camera.
struct View {
  std::span<const ImagePoint> keypoints;
  Camera camera;
};

enum class GeometryModel : uint8_t { kAuto = 1, kFundamental, kHomography, kEssential };

struct VerifyOptions {
  GeometryModel model = GeometryModel::kAuto;
  double max_error = 4;
  double confidence = 0.999;
  uint32_t min_inliers = 15;
  uint32_t max_trials = 10000;

  static void ForEach(auto& o, auto visit) {
    visit(o.model, {"model", "", 1, 4, "auto, fundamental, homography or essential"});
    visit(o.max_error, {"max_error", "An inlier's greatest error, in pixels", 0, 1e9});
    visit(o.confidence,
          {"confidence", "The confidence at which the search for a model stops", 0, 1});
    // Any seven matches fit a fundamental matrix.
    visit(o.min_inliers, {"min_inliers", "Images with fewer inliers are unrelated", 8, 1e9});
    visit(o.max_trials, {"max_trials", "The most samples for each model", 1, 100'000});
  }
  void Check() const;
  bool operator==(const VerifyOptions&) const = default;
};

enum class GeometryKind : uint8_t {
  kDegenerate = 1,
  kCalibrated,
  kUncalibrated,
  kPlanarOrPanoramic,
  kWatermark,
};

using Matrix3 = std::array<double, 9>;  // Row by row.

struct TwoViewGeometry {
  GeometryKind kind = GeometryKind::kDegenerate;
  std::optional<Matrix3> fundamental;
  std::optional<Matrix3> essential;
  std::optional<Matrix3> homography;
  std::vector<uint8_t> inliers;  // For each match, 1 or 0. A degenerate pair has no inlier.

  size_t inlier_count() const;
  bool operator==(const TwoViewGeometry&) const = default;
};

// Throws Error(kInvalidOption).
void Validate(const VerifyOptions& options);

// Throws Error(kInvalidKeypoints), unless there is a finite keypoint for each of `rows` descriptors
// and the camera is a possible one.
void Validate(const View& view, size_t rows);

}  // namespace fovea
