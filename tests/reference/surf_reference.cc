#include "surf_reference.h"

#include <numeric>
#include <utility>

namespace fovea::reference::surf {
namespace {

struct Filter {
  int side;
  int step;

  int Start(int cell) const { return step * (cell - side / 2 / step); }
};

// Dxx, Dyy and Dxy.
std::array<double, 3> Derivatives(const Plane& image, Filter filter, int cell_x, int cell_y) {
  const auto box = [&](int left, int top, int right, int bottom) {
    const auto edge = [&](int cell, int ninths) {
      return filter.Start(cell) + Round(ninths * filter.side / 9.0);
    };
    return BoxMean(image, edge(cell_x, left), edge(cell_y, top), edge(cell_x, right),
                   edge(cell_y, bottom));
  };
  return {box(0, 2, 3, 7) - 2 * box(3, 2, 6, 7) + box(6, 2, 9, 7),
          box(2, 0, 7, 3) - 2 * box(2, 3, 7, 6) + box(2, 6, 7, 9),
          box(1, 1, 4, 4) - box(5, 1, 8, 4) - box(1, 5, 4, 8) + box(5, 5, 8, 8)};
}

Plane Responses(const Plane& image, Filter filter) {
  return Tabulate(
      {image.size.width / filter.step, image.size.height / filter.step}, [&](int x, int y) {
        if (filter.Start(std::min(x, y)) < 0 || filter.Start(x) + filter.side > image.size.width ||
            filter.Start(y) + filter.side > image.size.height) {
          return 0.0;
        }
        const auto [xx, yy, xy] = Derivatives(image, filter, x, y);
        return xx * yy - 0.81 * xy * xy;
      });
}

// The window, turned and rounded to bytes, then shrunk and rounded again.
Plane Patch(const Plane& image, const Keypoint& keypoint, bool upright) {
  const int side = static_cast<int>(14 * keypoint.size / 5);
  const double cosine = upright ? 0 : std::cos(keypoint.angle_deg * kDegree);
  const double sine = upright ? -1 : std::sin(keypoint.angle_deg * kDegree);
  double first_x = keypoint.x - (side - 1) / 2.0 * (cosine - sine);
  double first_y = keypoint.y - (side - 1) / 2.0 * (sine + cosine);
  if (upright) first_x = Round(first_x), first_y = Round(first_y);
  const Plane window = Tabulate({side, side}, [&](int u, int v) {
    const double x = first_x + u * cosine - v * sine;
    const double y = first_y + u * sine + v * cosine;
    const bool inside = x >= 0 && y >= 0 && x < image.size.width - 1 && y < image.size.height - 1;
    return Round(inside ? Bilinear(image, x, y) : Bilinear(image, Round(x), Round(y)));
  });
  Plane patch = ResizeByArea(window, {21, 21});
  for (double& value : patch.values) value = side == 42 ? std::floor(value + 0.5) : Round(value);
  return patch;
}

}  // namespace

std::vector<Blob> Detect(const Plane& image, const Plane& mask, const SurfOptions& options) {
  std::vector<Blob> blobs;
  for (int octave = 0; std::cmp_less(octave, options.octaves); ++octave) {
    const int step = 1 << octave;
    const auto filter = [&](int layer) { return Filter{(9 + 6 * layer) * step, step}; };
    std::vector<Plane> layers;
    for (int layer = 0; std::cmp_less(layer, options.layers + 2); ++layer)
      layers.push_back(Responses(image, filter(layer)));

    const auto consider = [&](int layer, int x, int y) {
      const auto at = [&](int dx, int dy, int ds) { return layers[layer + ds].at(x + dx, y + dy); };
      for (int i = 0; i < 27; ++i) {
        if (at(0, 0, 0) <=
            (i == 13 ? options.hessian_threshold : at(i % 3 - 1, i / 3 % 3 - 1, i / 9 - 1)))
          return;
      }
      const int side = filter(layer).side;
      const int left = filter(layer).Start(x);
      const int top = filter(layer).Start(y);
      const auto [dx, dy, ds] = Quadratic(at).Peak();
      const double furthest = std::max({std::abs(dx), std::abs(dy), std::abs(ds)});
      if (furthest > 1 || furthest == 0 || BoxMean(mask, left, top, left + side, top + side) < 0.5)
        return;
      const Keypoint keypoint = {static_cast<float>(left + (side - 1) / 2.0 + dx * step),
                                 static_cast<float>(top + (side - 1) / 2.0 + dy * step),
                                 static_cast<float>(Round(side + ds * 6 * step)), 270,
                                 static_cast<float>(at(0, 0, 0))};
      const auto [xx, yy, xy] = Derivatives(image, filter(layer), x, y);
      if (mask.at(Round(keypoint.x), Round(keypoint.y)) != 0)
        blobs.push_back({keypoint, octave, xx + yy > 0 ? 1 : -1});
    };
    for (int layer = 1; std::cmp_less_equal(layer, options.layers); ++layer) {
      const int margin = filter(layer + 1).side / 2 / step + 1;
      for (int y = margin; y < layers[0].size.height - margin; ++y) {
        for (int x = margin; x < layers[0].size.width - margin; ++x) consider(layer, x, y);
      }
    }
  }
  return blobs;
}

std::optional<double> Orientation(const Plane& image, const Keypoint& keypoint) {
  const double spacing = keypoint.size * 1.2 / 9;
  const int half = Round(2 * spacing);
  std::vector<std::pair<double, double>> vectors;
  for (int j = -6; j <= 6; ++j) {
    for (int i = -6; i <= 6; ++i) {
      const int x = Round(keypoint.x + i * spacing - (half - 0.5));
      const int y = Round(keypoint.y + j * spacing - (half - 0.5));
      const int right = x + 2 * half;
      const int bottom = y + 2 * half;
      if (i * i + j * j > 36 || x < 0 || y < 0 || right > image.size.width ||
          bottom > image.size.height)
        continue;
      const double weight = std::exp(-(i * i + j * j) / (2 * 2.5 * 2.5));
      vectors.emplace_back(weight * (BoxMean(image, x + half, y, right, bottom) -
                                     BoxMean(image, x, y, x + half, bottom)),
                           weight * (BoxMean(image, x, y, right, y + half) -
                                     BoxMean(image, x, y + half, right, bottom)));
    }
  }
  if (vectors.empty()) return std::nullopt;
  double best_x = 0;
  double best_y = 0;
  for (int direction = 0; direction < 360; direction += 5) {
    double sum_x = 0;
    double sum_y = 0;
    for (const auto& [x, y] : vectors) {
      if (std::abs(std::remainder(Round(AngleDeg(y, x)) - direction, 360)) < 30)
        sum_x += x, sum_y += y;
    }
    if (std::hypot(sum_x, sum_y) > std::hypot(best_x, best_y)) best_x = sum_x, best_y = sum_y;
  }
  return AngleDeg(-best_y, best_x);
}

std::vector<float> Describe(const Plane& image, const Keypoint& keypoint,
                            const SurfOptions& options) {
  const Plane patch = Patch(image, keypoint, options.upright);
  const int width = options.extended ? 8 : 4;
  std::vector<double> sums(16 * width);
  for (int y = 0; y < 20; ++y) {
    for (int x = 0; x < 20; ++x) {
      const double weight =
          std::exp(-(std::pow(x - 9.5, 2) + std::pow(y - 9.5, 2)) / (2 * 3.3 * 3.3));
      const double dx = weight * (patch.at(x + 1, y) + patch.at(x + 1, y + 1) - patch.at(x, y) -
                                  patch.at(x, y + 1));
      const double dy = weight * (patch.at(x, y + 1) + patch.at(x + 1, y + 1) - patch.at(x, y) -
                                  patch.at(x + 1, y));
      double* cell = &sums[(y / 5 * 4 + x / 5) * width];
      double* for_dx = options.extended ? cell + (dy < 0 ? 2 : 0) : cell;
      double* for_dy = options.extended ? cell + (dx < 0 ? 6 : 4) : cell + 1;
      const int to_absolute = options.extended ? 1 : 2;
      for_dx[0] += dx, for_dx[to_absolute] += std::abs(dx);
      for_dy[0] += dy, for_dy[to_absolute] += std::abs(dy);
    }
  }
  const double norm =
      std::max(std::sqrt(std::inner_product(sums.begin(), sums.end(), sums.begin(), 0.0)), 1e-30);
  std::vector<float> descriptor(sums.size());
  std::ranges::transform(sums, descriptor.begin(),
                         [&](double sum) { return static_cast<float>(sum / norm); });
  return descriptor;
}

}  // namespace fovea::reference::surf
