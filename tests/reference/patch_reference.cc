#include "patch_reference.h"

namespace fovea::reference::sift {
namespace {

constexpr double kStep = 0.75;  // Between samples, in sigmas; and their blur.

Matrix operator*(const Matrix& a, const Matrix& b) {
  return {a[0] * b[0] + a[1] * b[2], a[0] * b[1] + a[1] * b[3], a[2] * b[0] + a[3] * b[2],
          a[2] * b[1] + a[3] * b[3]};
}

Matrix Transposed(const Matrix& m) { return {m[0], m[2], m[1], m[3]}; }
Matrix Adjugate(const Matrix& m) { return {m[3], -m[1], -m[2], m[0]}; }

Matrix Rotation(double angle_deg) {
  const double angle = angle_deg * kDegree;
  return {std::cos(angle), -std::sin(angle), std::sin(angle), std::cos(angle)};
}

double FirstColumnDeg(const Matrix& m) { return AngleDeg(m[2], m[0]); }

// The ellipse of area pi with the shape of a symmetric matrix's square root.
struct Ellipse {
  explicit Ellipse(const Matrix& m) : angle_deg(std::atan2(2 * m[1], m[0] - m[3]) / 2 / kDegree) {
    const Matrix diagonal = Rotation(-angle_deg) * m * Rotation(angle_deg);
    length = std::pow(std::max(diagonal[0] / diagonal[3], 1.0), 0.25);
  }

  double angle_deg;
  double length = 1;  // The longer half-axis.
};

// Calls visit(u, v, du, dv) for a patch's 20x20 gradients, with positions in sigmas. With
// `filtered` the blur follows the frame. Without an octave, it takes the one that has the right
// level.
template <typename Visit>
void ForPatch(const Pyramid& pyramid, std::optional<int> octave, const Keypoint& keypoint,
              double sigma, const Matrix& frame, bool filtered, const SiftOptions& options,
              Visit visit) {
  const Ellipse ellipse(frame * Transposed(frame));
  const double length = filtered ? ellipse.length : 1;
  const auto layers = static_cast<int>(options.layers);
  const double finest = options.upsample ? 0.5 : 1;
  const int level = Round(layers * std::log2(kStep * sigma / length / (options.sigma * finest)));
  if (!octave) octave = std::clamp((level - 1) / layers, 0, static_cast<int>(pyramid.size()) - 1);
  const Plane& plane = pyramid[*octave][std::clamp(level - *octave * layers, 0, layers + 2)];
  const double pixel = std::ldexp(finest, *octave);

  const double tap = kStep * sigma * std::sqrt(1.5 * (length * length - 1 / (length * length)));
  const Matrix axis = Rotation(ellipse.angle_deg);
  const auto place = [](int index) { return (index - 10.5) * kStep; };
  const Plane patch = Tabulate({22, 22}, [&](int column, int row) {
    const double x = keypoint.x + sigma * (frame[0] * place(column) + frame[1] * place(row));
    const double y = keypoint.y + sigma * (frame[2] * place(column) + frame[3] * place(row));
    double sum = 0;
    for (const double along : {-tap, 0.0, tap})
      sum += Bilinear(plane, (x + along * axis[0]) / pixel, (y + along * axis[2]) / pixel);
    return sum / 3;
  });
  for (int row = 1; row <= 20; ++row) {
    for (int column = 1; column <= 20; ++column) {
      visit(place(column), place(row), patch.at(column + 1, row) - patch.at(column - 1, row),
            patch.at(column, row + 1) - patch.at(column, row - 1));
    }
  }
}

double Gaussian(double u, double v, double width) {
  return std::exp(-(u * u + v * v) / (2 * width * width));
}

}  // namespace

Matrix AdaptShape(const Pyramid& pyramid, int octave, const Keypoint& keypoint,
                  const SiftOptions& options) {
  Matrix shape = Rotation(0);
  for (int step = 0; step < 2; ++step) {
    Matrix moments = {};
    ForPatch(pyramid, octave, keypoint, keypoint.size / 2, shape, false, options,
             [&](double u, double v, double du, double dv) {
               const Matrix products = {du * du, du * dv, du * dv, dv * dv};
               for (int i = 0; i < 4; ++i) moments[i] += Gaussian(u, v, 3) * products[i];
             });
    const double floor = 1e-3 * (moments[0] + moments[3] + 1e-6);
    moments[0] += floor;
    moments[3] += floor;
    const Ellipse ellipse(shape * Adjugate(moments) * shape);
    const double length = std::min(ellipse.length, 2.0);
    shape = Rotation(ellipse.angle_deg) * Matrix{length, 0, 0, 1 / length} *
            Rotation(-ellipse.angle_deg);
  }
  return shape;
}

std::vector<double> AdaptedOrientations(const Pyramid& pyramid, int octave,
                                        const Keypoint& keypoint, const SiftOptions& options) {
  const Matrix shape = AdaptShape(pyramid, octave, keypoint, options);
  std::vector<double> bins(36);
  ForPatch(pyramid, octave, keypoint, keypoint.size / 2, shape, true, options,
           [&](double u, double v, double du, double dv) {
             const double weight = std::hypot(du, dv) * Gaussian(u, v, 2);
             const double place = AngleDeg(-dv, du) / 10;
             const auto bin = static_cast<int>(place);
             bins[bin % 36] += weight * (bin + 1 - place);
             bins[(bin + 1) % 36] += weight * (place - bin);
           });
  std::vector<double> angles = PeakAngles(bins, options);
  for (double& angle_deg : angles) angle_deg = FirstColumnDeg(shape * Rotation(angle_deg));
  return angles;
}

Matrix FrameOf(const Matrix& shape, double angle_deg) {
  return shape * Rotation(FirstColumnDeg(Adjugate(shape) * Rotation(angle_deg)));
}

std::vector<float> DescribePooled(const Pyramid& pyramid, const Keypoint& keypoint,
                                  const Matrix& frame, const SiftOptions& options) {
  std::vector<double> bins(128);
  const uint32_t sizes = options.dsp ? options.dsp_scales : 1;
  for (uint32_t i = 0; i < sizes; ++i) {
    const double part = sizes == 1 ? 0.5 : i / (sizes - 1.0);
    const double scale =
        options.dsp ? std::lerp(options.dsp_min_scale, options.dsp_max_scale, part) : 1;
    ForPatch(pyramid, std::nullopt, keypoint, scale * keypoint.size / 2, frame, true, options,
             [&](double u, double v, double du, double dv) {
               Spread(u / 3, v / 3, std::hypot(du, dv), AngleDeg(-dv, du), bins);
             });
  }
  return Normalize(bins, options);
}

}  // namespace fovea::reference::sift
