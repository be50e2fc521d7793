#include "fovea/verify/support.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>

namespace fovea {
namespace {

using Side = ImagePoint Correspondence::*;

constexpr double Square(double value) { return value * value; }

bool FitsHomography(const Matrix3& h, const Correspondence& match, double max_error) {
  const auto [x, y] = match.from;
  const double z = h[6] * x + h[7] * y + h[8];
  return Square(h[0] * x + h[1] * y + h[2] - z * match.to.x) +
             Square(h[3] * x + h[4] * y + h[5] - z * match.to.y) <
         Square(z * max_error);
}

// By the Sampson error.
bool FitsEpipolar(const Matrix3& f, const Correspondence& match, double max_error) {
  const auto [x1, y1] = match.from;
  const auto [x2, y2] = match.to;
  const double a = f[0] * x1 + f[1] * y1 + f[2];
  const double b = f[3] * x1 + f[4] * y1 + f[5];
  const double slope = Square(a) + Square(b) + Square(f[0] * x2 + f[3] * y2 + f[6]) +
                       Square(f[1] * x2 + f[4] * y2 + f[7]);
  return Square(a * x2 + b * y2 + f[6] * x1 + f[7] * y1 + f[8]) < Square(max_error) * slope;
}

int SampleSize(GeometryModel model) {
  if (model == GeometryModel::kHomography) return 4;
  return model == GeometryModel::kEssential ? 5 : 7;
}

// The matches at different places in both images, up to `enough`.
size_t CountDistinct(std::span<const Correspondence> matches, size_t enough) {
  std::vector<Correspondence> distinct;
  for (const Correspondence& match : matches) {
    if (distinct.size() == enough) break;
    const auto coincides = [&](const Correspondence& other) {
      return (other.from.x == match.from.x && other.from.y == match.from.y) ||
             (other.to.x == match.to.x && other.to.y == match.to.y);
    };
    if (std::ranges::none_of(distinct, coincides)) distinct.push_back(match);
  }
  return distinct.size();
}

// Whether all but `spare` points are near one line. If so, three of any `spare` + 3 are on it.
bool LieAlongLine(std::span<const Correspondence> matches, Side side, size_t spare,
                  double max_error) {
  const size_t probes = spare + 3;
  const auto probe = [&](size_t i) {
    return matches[i * (matches.size() - 1) / (probes - 1)].*side;
  };
  for (size_t i = 0; i < probes; ++i) {
    for (size_t j = 0; j < i; ++j) {
      const ImagePoint origin = probe(i);
      const double dx = double{probe(j).x} - origin.x;
      const double dy = double{probe(j).y} - origin.y;
      const double bound = Square(max_error) * (Square(dx) + Square(dy));
      size_t away = 0;
      for (size_t k = 0; k < matches.size() && away <= spare; ++k) {
        const ImagePoint at = matches[k].*side;
        away += Square(dx * (at.y - origin.y) - dy * (at.x - origin.x)) < bound ? 0 : 1;
      }
      if (away <= spare) return true;
    }
  }
  return false;
}

// The chance that a wrong match fits a given model, if it is anywhere among the others.
double ChanceOfFitting(const MatchedPoints& pair, GeometryModel model, double max_error) {
  ImagePoint least = pair.matches.front().to;
  ImagePoint most = least;
  for (const auto& [from, to] : pair.matches) {
    least = {std::min(least.x, to.x), std::min(least.y, to.y)};
    most = {std::max(most.x, to.x), std::max(most.y, to.y)};
  }
  const double width = most.x - least.x;
  const double height = most.y - least.y;
  // A disc, or a band across the image, which the Sampson error widens by the root of two.
  const double area = model == GeometryModel::kHomography
                          ? std::numbers::pi * Square(max_error)
                          : 2 * std::numbers::sqrt2 * max_error * std::hypot(width, height);
  return area / (width * height);
}

// An a contrario test, after Moisan and Stival 2004: whether wrong matches would give one of
// RANSAC's trials this many inliers beyond its sample, in more than one pair of a thousand. The
// binomial tail is Chernoff's bound.
bool IsChance(double inliers, double matches, double chance, const VerifyOptions& options) {
  constexpr double kFalseAlarms = 1e-3;
  const double share = inliers / matches;
  if (share >= 0.5) return false;  // However coarse max_error is, the caller has asked for it.
  if (share <= chance) return true;
  const double divergence =
      share * std::log(share / chance) + (1 - share) * std::log((1 - share) / (1 - chance));
  return matches * divergence < std::log(options.max_trials / kFalseAlarms);
}

bool IsMeaningful(const MatchedPoints& pair, GeometryModel model, const Support& support,
                  const VerifyOptions& options) {
  if (support.count < options.min_inliers) return false;
  const std::vector<Correspondence> inliers = InliersOf(pair, support);
  const size_t enough = std::min<size_t>(options.min_inliers, VerifyOptions().min_inliers);
  const int sample = SampleSize(model);
  const size_t spare = sample - 2;  // A line fixes about as much as three points do.
  return CountDistinct(inliers, enough) == enough &&
         !LieAlongLine(inliers, &Correspondence::from, spare, options.max_error) &&
         !LieAlongLine(inliers, &Correspondence::to, spare, options.max_error) &&
         !IsChance(static_cast<double>(support.count - sample),
                   static_cast<double>(pair.matches.size() - sample),
                   ChanceOfFitting(pair, model, options.max_error), options);
}

}  // namespace

Support FindSupport(const MatchedPoints& pair, GeometryModel model, const Matrix3& matrix,
                    const VerifyOptions& options) {
  Support support = {std::vector<uint8_t>(pair.matches.size())};
  std::ranges::transform(pair.matches, support.inliers.begin(),
                         [=, max_error = options.max_error](const Correspondence& match) {
                           return model == GeometryModel::kHomography
                                      ? FitsHomography(matrix, match, max_error)
                                      : FitsEpipolar(matrix, match, max_error);
                         });
  support.count = std::ranges::count(support.inliers, 1);
  return IsMeaningful(pair, model, support, options) ? support : Support();
}

std::vector<Correspondence> InliersOf(const MatchedPoints& pair, const Support& support) {
  std::vector<Correspondence> inliers;
  inliers.reserve(support.count);
  for (size_t i = 0; i < support.inliers.size(); ++i) {
    if (support.inliers[i] != 0) inliers.push_back(pair.matches[i]);
  }
  return inliers;
}

}  // namespace fovea
