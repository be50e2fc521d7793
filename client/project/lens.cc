#include "fovea/project/lens.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace fovea::project {
namespace {

constexpr float kLeastDepth = 0.17F;  // The cosine of 80 degrees.

struct Point {
  double x = 0;
  double y = 0;
};

// c[0] r^2 + c[1] r^4 + ...
double Series(std::span<const double> coefficients, double r2) {
  double sum = 0;
  for (size_t i = coefficients.size(); i > 0; --i) sum = (sum + coefficients[i - 1]) * r2;
  return sum;
}

Point Distort(const Lens& lens, Point at) {
  const auto square = [](Point point) { return point.x * point.x + point.y * point.y; };
  const double scale =
      (1 + Series(lens.radial, square(at))) / (1 + Series(lens.rational, square(at)));
  const Point moved = {at.x * scale, at.y * scale};
  const auto [x, y] = lens.radial_is_first ? moved : at;
  const auto [p1, p2] = lens.tangential;
  const double r2 = square({x, y});
  return {moved.x + 2 * p1 * x * y + p2 * (r2 + 2 * x * x) + Series(lens.prism_x, r2),
          moved.y + 2 * p2 * x * y + p1 * (r2 + 2 * y * y) + Series(lens.prism_y, r2)};
}

bool Distorts(const Lens& lens) {
  const auto any = [](std::span<const double> values) {
    return std::ranges::any_of(values, [](double value) { return value != 0; });
  };
  return any(lens.radial) || any(lens.rational) || any(lens.tangential) || any(lens.prism_x) ||
         any(lens.prism_y);
}

// By Newton's method. It is NaN beyond the radius at which the polynomial turns back.
Point InvertDistortion(const Lens& lens, Point seen) {
  constexpr int kMostSteps = 30;
  constexpr double kDelta = 1e-6;
  constexpr double kTolerance = 1e-9;
  Point at = seen;
  for (int step = 0; step < kMostSteps; ++step) {
    const Point now = Distort(lens, at);
    const Point miss = {now.x - seen.x, now.y - seen.y};
    if (std::abs(miss.x) + std::abs(miss.y) < kTolerance) return at;
    const Point right = Distort(lens, {at.x + kDelta, at.y});
    const Point down = Distort(lens, {at.x, at.y + kDelta});
    const Point by_x = {(right.x - now.x) / kDelta, (right.y - now.y) / kDelta};
    const Point by_y = {(down.x - now.x) / kDelta, (down.y - now.y) / kDelta};
    const double determinant = by_x.x * by_y.y - by_y.x * by_x.y;
    if (const bool unfolded = determinant > 0 && by_x.x > 0; !unfolded) break;
    at.x -= (by_y.y * miss.x - by_y.x * miss.y) / determinant;
    at.y -= (by_x.x * miss.y - by_x.y * miss.x) / determinant;
  }
  return {NAN, NAN};
}

// The angle for which share * tan(angle) + (1 - share) * angle is `radius`, by bisection.
double DualAngle(double radius, double share) {
  constexpr int kHalvings = 32;
  double angle = 0;
  double step = std::numbers::pi / 2;
  for (int i = 0; i < kHalvings; ++i) {
    step /= 2;
    if (std::lerp(angle + step, std::tan(angle + step), share) < radius) angle += step;
  }
  return angle;
}

// A ray of any length.
std::array<double, 3> Unproject(const Lens& lens, Point at) {
  const auto [x, y] = at;
  const auto [a, b] = lens.shape;
  const double r = std::hypot(x, y);
  if (r == 0) return {0, 0, 1};
  switch (lens.projection) {
    using enum Lens::Projection;
    case kFisheye:
      return {x, y, r / std::tan(r)};
    case kFieldOfView:
      return {x, y, a == 0 ? 1 : 2 * std::tan(a / 2) * r / std::tan(r * a)};
    case kDivision:
      return {x, y, 1 + a * r * r};
    case kUnified:
      return {x, y, (1 - b * a * a * r * r) / (a * std::sqrt(1 - (2 * a - 1) * b * r * r) + 1 - a)};
    case kDual:
      return {x, y, r / std::tan(DualAngle(r, a))};
    case kSpherical:
      return {std::cos(y) * std::sin(x), std::sin(y), std::cos(y) * std::cos(x)};
    case kPerspective:
    case kUnknown:
      break;
  }
  return {x, y, 1};
}

}  // namespace

std::vector<Ray> RaysOf(const Lens& lens, std::span<const ImagePoint> points) {
  std::vector<Ray> rays;
  rays.reserve(points.size());
  for (const ImagePoint point : points) {
    const Point seen = {(point.x - lens.principal_x) / lens.focal_x,
                        (point.y - lens.principal_y) / lens.focal_y};
    const auto [x, y, z] = Unproject(lens, InvertDistortion(lens, seen));
    const double length = std::hypot(x, y, z);
    rays.push_back({static_cast<float>(x / length), static_cast<float>(y / length),
                    static_cast<float>(z / length)});
  }
  return rays;
}

void Undistort(const Lens& lens, std::span<ImagePoint> points) {
  if (!lens.is_wide() && !Distorts(lens)) return;
  const std::vector<Ray> rays = RaysOf(lens, points);
  for (size_t i = 0; i < points.size(); ++i) {
    const auto [x, y, z] = rays[i];
    if (std::isnan(x + y + z)) continue;
    const double depth = std::copysign(std::max(std::abs(z), kLeastDepth), z);
    points[i] = {static_cast<float>(x / depth * lens.focal_x + lens.principal_x),
                 static_cast<float>(y / depth * lens.focal_y + lens.principal_y)};
  }
}

}  // namespace fovea::project
