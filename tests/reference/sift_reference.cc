#include "sift_reference.h"

#include <functional>
#include <numeric>
#include <utility>

namespace fovea::reference::sift {
namespace {

constexpr int kBorder = 5;

int Mirror(int i, int size) {
  if (size == 1) return 0;
  const int folded = std::abs(i) % (2 * size - 2);
  return folded < size ? folded : 2 * size - 2 - folded;
}

Plane Blur(const Plane& plane, double sigma) {
  const int radius = (Round(8 * sigma + 1) | 1) / 2;
  std::vector<double> taps;
  for (int k = -radius; k <= radius; ++k) taps.push_back(std::exp(-k * k / (2 * sigma * sigma)));
  const double total = std::reduce(taps.begin(), taps.end());
  const auto pass = [&](const Plane& source, int dx, int dy) {
    return Tabulate(source.size, [&](int x, int y) {
      double sum = 0;
      for (int k = -radius; k <= radius; ++k) {
        sum += taps[k + radius] * source.at(Mirror(x + k * dx, source.size.width),
                                            Mirror(y + k * dy, source.size.height));
      }
      return sum / total;
    });
  };
  return pass(pass(plane, 1, 0), 0, 1);
}

double Dog(const Pyramid& pyramid, Cell cell, int dx, int dy, int ds) {
  const std::vector<Plane>& levels = pyramid[cell.octave];
  return levels[cell.layer + ds + 1].at(cell.x + dx, cell.y + dy) -
         levels[cell.layer + ds].at(cell.x + dx, cell.y + dy);
}

double OctaveScale(int octave, const SiftOptions& options) {
  return std::exp2(octave - (options.upsample ? 1 : 0));
}

// Calls visit(dx, dy, magnitude, angle_deg) for each pixel of a square window that has a gradient.
template <typename Visit>
void ForGradients(const Plane& level, int x, int y, int radius, Visit visit) {
  for (int row = std::max(1, y - radius); row <= std::min(level.size.height - 2, y + radius);
       ++row) {
    for (int column = std::max(1, x - radius); column <= std::min(level.size.width - 2, x + radius);
         ++column) {
      const double right = level.at(column + 1, row) - level.at(column - 1, row);
      const double up = level.at(column, row - 1) - level.at(column, row + 1);
      visit(column - x, row - y, std::hypot(right, up), AngleDeg(up, right));
    }
  }
}

std::vector<double> Smooth(const std::vector<double>& bins, const std::vector<double>& filter) {
  std::vector<double> smooth(bins.size());
  for (size_t bin = 0; bin < bins.size(); ++bin) {
    for (size_t k = 0; k < filter.size(); ++k) {
      smooth[bin] += filter[k] * bins[(bin + k + bins.size() - filter.size() / 2) % bins.size()];
    }
  }
  return smooth;
}

}  // namespace

Pyramid BuildPyramid(const Plane& image, const SiftOptions& options) {
  Plane base = image;
  if (options.upsample) {
    base = Tabulate({2 * image.size.width, 2 * image.size.height},
                    [&](int x, int y) { return Bilinear(image, x / 2.0 - 0.25, y / 2.0 - 0.25); });
  }
  base = Blur(base, std::sqrt(std::max(
                        options.sigma * options.sigma - (options.upsample ? 1 : 0.25), 0.01)));
  size_t octaves = std::max(1, Round(std::log2(std::min(base.size.width, base.size.height)) - 2) +
                                   (options.upsample ? 1 : 0));
  if (options.octaves != 0) octaves = std::min<size_t>(octaves, options.octaves);

  Pyramid pyramid(octaves);
  for (std::vector<Plane>& levels : pyramid) {
    levels.push_back(base);
    for (uint32_t level = 1; level < options.layers + 3; ++level) {
      const double sigma = options.sigma * std::exp2(static_cast<double>(level) / options.layers);
      const double before = sigma / std::exp2(1.0 / options.layers);
      levels.push_back(Blur(levels.back(), std::sqrt(sigma * sigma - before * before)));
    }
    base = Tabulate({base.size.width / 2, base.size.height / 2},
                    [&](int x, int y) { return levels[options.layers].at(2 * x, 2 * y); });
  }
  return pyramid;
}

std::vector<Cell> FindExtrema(const Pyramid& pyramid, const SiftOptions& options) {
  const double threshold = std::floor(0.5 * options.contrast_threshold / options.layers * 255);
  const auto is_extremum = [&](Cell cell) {
    const double value = Dog(pyramid, cell, 0, 0, 0);
    for (int i = 0; i < 27; ++i) {
      const double other = Dog(pyramid, cell, i % 3 - 1, i / 3 % 3 - 1, i / 9 - 1);
      if (value > 0 ? other > value : other < value) return false;
    }
    return std::abs(value) > threshold;
  };
  std::vector<Cell> cells;
  for (int octave = 0; octave < std::ssize(pyramid); ++octave) {
    const Size size = pyramid[octave][0].size;
    for (int layer = 1; std::cmp_less_equal(layer, options.layers); ++layer) {
      for (int y = kBorder; y < size.height - kBorder; ++y) {
        for (int x = kBorder; x < size.width - kBorder; ++x) {
          if (is_extremum({octave, layer, y, x})) cells.push_back({octave, layer, y, x});
        }
      }
    }
  }
  return cells;
}

std::optional<Extremum> Refine(const Pyramid& pyramid, Cell cell, const SiftOptions& options) {
  const Size size = pyramid[cell.octave][0].size;
  for (int solve = 0; solve < 5; ++solve) {
    const Quadratic q([&](int dx, int dy, int ds) { return Dog(pyramid, cell, dx, dy, ds) / 255; });
    const auto [dx, dy, ds] = q.Peak();
    if (std::max({std::abs(dx), std::abs(dy), std::abs(ds)}) >= 0.5) {
      cell = {cell.octave, cell.layer + Round(ds), cell.y + Round(dy), cell.x + Round(dx)};
      if (cell.layer < 1 || std::cmp_greater(cell.layer, options.layers) ||
          std::min(cell.x, cell.y) < kBorder || cell.x >= size.width - kBorder ||
          cell.y >= size.height - kBorder) {
        break;
      }
      continue;
    }
    const double contrast =
        std::abs(Dog(pyramid, cell, 0, 0, 0) / 255 +
                 (q.gradient[0] * dx + q.gradient[1] * dy + q.gradient[2] * ds) / 2);
    const double trace = q.hessian[0][0] + q.hessian[1][1];
    const double det = q.hessian[0][0] * q.hessian[1][1] - q.hessian[0][1] * q.hessian[0][1];
    const double r = options.edge_threshold;
    if (contrast * options.layers < options.contrast_threshold || det <= 0 ||
        trace * trace * r >= (r + 1) * (r + 1) * det)
      break;
    const double scale = OctaveScale(cell.octave, options);
    const double sigma = options.sigma * std::exp2((cell.layer + ds) / options.layers);
    return Extremum{
        cell,
        {static_cast<float>((cell.x + dx) * scale), static_cast<float>((cell.y + dy) * scale),
         static_cast<float>(2 * sigma * scale), 0, static_cast<float>(contrast)}};
  }
  return std::nullopt;
}

std::vector<double> Orientations(const Pyramid& pyramid, const Extremum& extremum,
                                 const SiftOptions& options) {
  const Cell cell = extremum.cell;
  const bool lowe = options.orientation_method == SiftOrientationMethod::kLowe;
  const double sigma = extremum.keypoint.size / 2 / OctaveScale(cell.octave, options);
  const int radius = Round(4.5 * sigma);
  std::vector<double> bins(36);
  ForGradients(pyramid[cell.octave][cell.layer], cell.x, cell.y, radius,
               [&](int dx, int dy, double magnitude, double angle_deg) {
                 if (lowe && dx * dx + dy * dy > radius * radius) return;
                 bins[Round(angle_deg / 10) % 36] +=
                     magnitude * std::exp(-(dx * dx + dy * dy) / (2 * std::pow(1.5 * sigma, 2)));
               });
  return PeakAngles(bins, options);
}

std::vector<double> PeakAngles(std::vector<double> bins, const SiftOptions& options) {
  const bool lowe = options.orientation_method == SiftOrientationMethod::kLowe;
  if (!lowe) bins = Smooth(bins, {1, 4, 6, 4, 1});
  for (int pass = 0; pass < 6 && lowe; ++pass) bins = Smooth(bins, {1, 1, 1});

  std::vector<std::pair<double, double>> peaks;
  for (int bin = 0; bin < 36; ++bin) {
    const double before = bins[(bin + 35) % 36];
    const double after = bins[(bin + 1) % 36];
    if (bins[bin] <= std::max(before, after) || bins[bin] < 0.8 * std::ranges::max(bins)) continue;
    peaks.emplace_back(
        bins[bin], 360 - 10 * (bin + 0.5 * (before - after) / (before - 2 * bins[bin] + after)));
  }
  std::ranges::sort(peaks, std::greater());
  if (options.max_orientations != 0)
    peaks.resize(std::min<size_t>(peaks.size(), options.max_orientations));
  std::vector<double> angles(peaks.size());
  std::ranges::transform(peaks, angles.begin(), &std::pair<double, double>::second);
  return angles;
}

std::vector<float> Describe(const Pyramid& pyramid, int octave, int layer, const Keypoint& keypoint,
                            const SiftOptions& options) {
  const double scale = OctaveScale(octave, options);
  const double cell_px = 3 * keypoint.size / 2 / scale;
  const double cosine = std::cos(keypoint.angle_deg * kDegree) / cell_px;
  const double sine = std::sin(keypoint.angle_deg * kDegree) / cell_px;
  std::vector<double> bins(128);
  ForGradients(pyramid[octave][layer], Round(keypoint.x / scale), Round(keypoint.y / scale),
               Round(cell_px * std::numbers::sqrt2 * 2.5),
               [&](int dx, int dy, double magnitude, double angle_deg) {
                 Spread(dx * cosine + dy * sine, dy * cosine - dx * sine, magnitude,
                        angle_deg + keypoint.angle_deg, bins);
               });
  return Normalize(bins, options);
}

void Spread(double across, double down, double magnitude, double angle_deg,
            std::vector<double>& bins) {
  const auto tent = [](double distance) { return std::max(0.0, 1 - std::abs(distance)); };
  const double weight = magnitude * std::exp(-(across * across + down * down) / (2 * 2 * 2));
  for (int cell = 0; cell < 16; ++cell) {
    const int row = cell / 4;
    const double share = weight * tent(across + 1.5 - cell % 4) * tent(down + 1.5 - row);
    for (int k = 0; k < 8 && share > 0; ++k)
      bins[8 * cell + k] += share * tent(std::remainder(angle_deg / 45 - k, 8));
  }
}

std::vector<float> Normalize(std::vector<double> bins, const SiftOptions& options) {
  const auto norm = [&] {
    return std::sqrt(std::inner_product(bins.begin(), bins.end(), bins.begin(), 0.0));
  };
  const double limit = 0.2 * norm();
  for (double& bin : bins)
    bin = options.root ? std::sqrt(std::min(bin, limit)) : std::min(bin, limit);
  const double factor = 512 / std::max(norm(), 1e-30);
  std::vector<float> descriptor(bins.size());
  std::ranges::transform(bins, descriptor.begin(),
                         [&](double bin) { return std::min(Round(bin * factor), 255); });
  return descriptor;
}

}  // namespace fovea::reference::sift
