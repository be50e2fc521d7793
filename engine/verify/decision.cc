#include "fovea/verify/decision.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "fovea/verify/support.h"

namespace fovea {
namespace {

constexpr double kWatermarkShare = 0.7;
constexpr double kBorderOfDiagonal = 0.1;

bool Exceeds(size_t count, double share, size_t of) {
  return static_cast<double>(count) > share * static_cast<double>(of);
}

bool IsNearBorder(ImagePoint at, const Camera& camera) {
  const double border = kBorderOfDiagonal * std::sqrt(1.0 * camera.width * camera.width +
                                                      1.0 * camera.height * camera.height);
  return border > 0 && (std::min(at.x, at.y) < border || at.x > camera.width - border ||
                        at.y > camera.height - border);
}

// Most inliers lie near the border in both images, and most share one shift, which is then the
// median one.
bool IsWatermark(const MatchedPoints& pair, const Support& support, double max_error) {
  const std::vector<Correspondence> inliers = InliersOf(pair, support);
  const size_t bordering = std::ranges::count_if(inliers, [&](const Correspondence& match) {
    return IsNearBorder(match.from, pair.from) && IsNearBorder(match.to, pair.to);
  });
  if (!Exceeds(bordering, kWatermarkShare, inliers.size())) return false;

  std::vector<ImagePoint> shifts;
  shifts.reserve(inliers.size());
  for (const auto& [from, to] : inliers) shifts.push_back({to.x - from.x, to.y - from.y});
  const auto median = [&](float ImagePoint::* axis) {
    const auto middle = shifts.begin() + std::ssize(shifts) / 2;
    std::ranges::nth_element(shifts, middle, {}, axis);
    return (*middle).*axis;
  };
  const ImagePoint common = {median(&ImagePoint::x), median(&ImagePoint::y)};
  const size_t alike = std::ranges::count_if(shifts, [&](ImagePoint shift) {
    return std::hypot(shift.x - common.x, shift.y - common.y) < max_error;
  });
  return Exceeds(alike, kWatermarkShare, inliers.size());
}

}  // namespace

TwoViewGeometry Decide(const MatchedPoints& pair, const Estimates& estimates,
                       const VerifyOptions& options) {
  TwoViewGeometry geometry;
  const auto judge = [&](GeometryModel model, const std::optional<Estimate>& estimate,
                         std::optional<Matrix3>& matrix) {
    if (!estimate) return Support();
    Support support = FindSupport(pair, model, estimate->in_pixels, options);
    if (support.count > 0) matrix = estimate->matrix;
    return support;
  };
  Support f = judge(GeometryModel::kFundamental, estimates.fundamental, geometry.fundamental);
  Support e = judge(GeometryModel::kEssential, estimates.essential, geometry.essential);
  Support h = judge(GeometryModel::kHomography, estimates.homography, geometry.homography);

  const bool calibrated = Exceeds(e.count, kCalibratedShare, f.count);
  const bool planar = Exceeds(h.count, kPlanarShare, calibrated ? e.count : f.count);
  Support* largest = calibrated && e.count >= f.count ? &e : &f;
  // A plane leaves F's epipole free, so false matches beside it, as among repeated windows, can fit
  // F as well as true ones. COLMAP 4.2 leaves those out too for images that share a camera.
  if (planar && (!calibrated || h.count > largest->count)) largest = &h;

  if (largest->count == 0) {
    geometry.kind = GeometryKind::kDegenerate;
  } else if (options.model == GeometryModel::kAuto &&
             IsWatermark(pair, *largest, options.max_error)) {
    geometry.kind = GeometryKind::kWatermark;
  } else if (planar) {
    geometry.kind = GeometryKind::kPlanarOrPanoramic;
  } else {
    geometry.kind = calibrated ? GeometryKind::kCalibrated : GeometryKind::kUncalibrated;
  }
  geometry.inliers = std::move(largest->inliers);
  geometry.inliers.resize(pair.matches.size());
  return geometry;
}

}  // namespace fovea
