#include "fovea/core/geometry.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <string_view>

#include "fovea/core/error.h"

namespace fovea {
namespace {

constexpr double kFarthestPx = 1e9;
constexpr double kShortestFocalPx = 1e-3;

// Each test is written so that NaN fails it.
template <typename Value>
void Require(bool valid, Reason reason, std::string_view name, Value value, std::string_view rule) {
  if (!valid) throw Error(reason, fmt::format("{} is {}; it must be {}", name, value, rule));
}

bool IsPosition(double value) { return std::abs(value) <= kFarthestPx; }
bool IsFocalLength(double value) { return value >= kShortestFocalPx && value <= kFarthestPx; }

void Validate(const Camera& camera) {
  constexpr Reason kReason = Reason::kInvalidKeypoints;
  Require(camera.width >= 0, kReason, "the camera's width", camera.width, "0 (unknown) or more");
  Require(camera.height >= 0, kReason, "the camera's height", camera.height, "0 (unknown) or more");
  Require(camera.focal_x == 0 || IsFocalLength(camera.focal_x), kReason, "the camera's focal_x",
          camera.focal_x, "0 (unknown), or a length in pixels");
  if (camera.focal_x == 0) return;
  const double focal_y = camera.focal_y.value_or(camera.focal_x);
  Require(IsFocalLength(focal_y), kReason, "the camera's focal_y", focal_y, "a length in pixels");
  for (const std::optional<double>& principal : {camera.principal_x, camera.principal_y}) {
    if (principal) {
      Require(IsPosition(*principal), kReason, "the camera's principal point", *principal,
              "a position in pixels");
    } else if (camera.width == 0 || camera.height == 0) {
      throw Error(kReason, "a camera with a focal length needs its size or its principal point");
    }
  }
}

}  // namespace

size_t TwoViewGeometry::inlier_count() const { return std::ranges::count(inliers, 1); }

void VerifyOptions::Check() const {
  Require(max_error > 0, Reason::kInvalidOption, "max_error", max_error, "above 0");
  Require(confidence > 0 && confidence < 1, Reason::kInvalidOption, "confidence", confidence,
          "above 0 and below 1");
}

void Validate(const VerifyOptions& options) { CheckFields(options); }

void Validate(const View& view, size_t rows) {
  if (view.keypoints.size() != rows) {
    throw Error(Reason::kInvalidKeypoints,
                fmt::format("there are {} keypoints for {} descriptors; verifying needs an x and a "
                            "y for each row",
                            view.keypoints.size(), rows));
  }
  const auto bad = std::ranges::find_if(
      view.keypoints, [](ImagePoint at) { return !IsPosition(at.x) || !IsPosition(at.y); });
  if (bad != view.keypoints.end()) {
    throw Error(Reason::kInvalidKeypoints,
                fmt::format("keypoint {} is at ({}, {}); coordinates must be finite, and at most "
                            "{:g} in magnitude",
                            bad - view.keypoints.begin(), bad->x, bad->y, kFarthestPx));
  }
  Validate(view.camera);
}

}  // namespace fovea
