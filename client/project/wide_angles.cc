#include "fovea/project/wide_angles.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace fovea::project {
namespace {

using Vector = std::array<double, 3>;

constexpr size_t kMostRaysKept = 4'000'000;
constexpr double kPlanarShare = 0.8;  // Of the inliers, as in COLMAP.

Matrix3 operator*(const Matrix3& a, const Matrix3& b) {
  Matrix3 product{};
  for (size_t i = 0; i < product.size(); ++i) {
    for (size_t k = 0; k < 3; ++k) product[i] += a[i / 3 * 3 + k] * b[k * 3 + i % 3];
  }
  return product;
}

Matrix3 Transposed(const Matrix3& m) {
  return {m[0], m[3], m[6], m[1], m[4], m[7], m[2], m[5], m[8]};
}

Vector VectorOf(const Ray& ray) { return {ray[0], ray[1], ray[2]}; }

double Dot(const Vector& a, const Vector& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }

Vector Apply(const Matrix3& m, const Vector& v) {
  return {Dot({m[0], m[1], m[2]}, v), Dot({m[3], m[4], m[5]}, v), Dot({m[6], m[7], m[8]}, v)};
}

double Square(double value) { return value * value; }

Matrix3 ToPixels(const Lens& lens) {
  return {lens.focal_x, 0, lens.principal_x, 0, lens.focal_y, lens.principal_y, 0, 0, 1};
}

Matrix3 ToRays(const Lens& lens) {
  const double x = 1 / lens.focal_x;
  const double y = 1 / lens.focal_y;
  return {x, 0, -lens.principal_x * x, 0, y, -lens.principal_y * y, 0, 0, 1};
}

// Each gives a squared error in pixels, of which a radian has as many as the focal length.
using ErrorFunction = double (*)(const Matrix3&, const Vector& from, double from_focal,
                                 const Vector& to, double to_focal);

// Sampson's, with each gradient taken along the sphere.
double EpipolarError(const Matrix3& matrix, const Vector& from, double from_focal, const Vector& to,
                     double to_focal) {
  const Vector forward = Apply(matrix, from);
  const Vector backward = Apply(Transposed(matrix), to);
  const double miss = Square(Dot(to, forward));
  return miss / ((Dot(forward, forward) - miss) / Square(to_focal) +
                 (Dot(backward, backward) - miss) / Square(from_focal));
}

double TransferError(const Matrix3& matrix, const Vector& from, double /*from_focal*/,
                     const Vector& to, double to_focal) {
  const Vector moved = Apply(matrix, from);
  return (1 - Square(Dot(to, moved)) / (Dot(moved, moved) * Dot(to, to))) * Square(to_focal);
}

}  // namespace

void WideAngleJudge::Judge(MatchedPair& pair, const v1::VerifyOptions& options) {
  TwoViewGeometry& geometry = pair.geometry.value();
  if (geometry.kind == GeometryKind::kDegenerate) return;
  if (ray_count_ > kMostRaysKept) {
    images_.clear();
    ray_count_ = 0;
  }
  const Image& from = Load(pair.first);
  const Image& to = Load(pair.second);
  const std::optional<Matrix3> f = geometry.fundamental
                                       ? std::optional(Transposed(ToPixels(to.lens)) *
                                                       *geometry.fundamental * ToPixels(from.lens))
                                       : std::nullopt;
  const std::optional<Matrix3> h =
      geometry.homography
          ? std::optional(ToRays(to.lens) * *geometry.homography * ToPixels(from.lens))
          : std::nullopt;

  std::ranges::fill(geometry.inliers, 0);
  const auto keep_if_more = [&](const std::optional<Matrix3>& matrix, ErrorFunction error) {
    if (!matrix) return size_t{0};
    std::vector<uint8_t> inliers;
    for (const Match& match : pair.matches) {
      const double squared = error(*matrix, VectorOf(from.rays.at(match.query)), from.lens.focal_x,
                                   VectorOf(to.rays.at(match.train)), to.lens.focal_x);
      inliers.push_back(squared <= Square(options.max_error()) ? 1 : 0);
    }
    const size_t count = std::ranges::count(inliers, 1);
    if (count > geometry.inlier_count()) geometry.inliers = std::move(inliers);
    return count;
  };
  keep_if_more(geometry.essential, EpipolarError);
  keep_if_more(f, EpipolarError);
  // A pinhole magnifies a homography's errors towards its sides, so the rays may show a plane or a
  // panorama where its pixels did not.
  const auto epipolar = static_cast<double>(geometry.inlier_count());
  if (static_cast<double>(keep_if_more(h, TransferError)) > kPlanarShare * epipolar) {
    geometry.kind = GeometryKind::kPlanarOrPanoramic;
  }

  if (geometry.inlier_count() < options.min_inliers()) {
    geometry = {.inliers = std::vector<uint8_t>(pair.matches.size())};
  } else if (from.lens.projection == Lens::Projection::kSpherical ||
             to.lens.projection == Lens::Projection::kSpherical) {
    if (geometry.kind == GeometryKind::kUncalibrated) {
      geometry.kind = GeometryKind::kCalibrated;
      geometry.essential = f;
    }
    geometry.fundamental.reset();
    geometry.homography = h;
  }
}

const WideAngleJudge::Image& WideAngleJudge::Load(size_t image) {
  if (const auto kept = images_.find(image); kept != images_.end()) return kept->second;
  const ImageFeatures features = project_.Load(image);
  ray_count_ += features.keypoints.size();
  return images_[image] = {features.lens, RaysOf(features.lens, features.keypoints)};
}

}  // namespace fovea::project
