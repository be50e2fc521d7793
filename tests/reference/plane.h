// What the scalar references share. They are written for reading, in double, from the papers and
// OpenCV's documented conventions, and use none of the engine's code.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <vector>

#include "fovea/testing/images.h"

namespace fovea::reference {

constexpr double kDegree = std::numbers::pi / 180;

// Ties go to even.
inline int Round(double value) { return static_cast<int>(std::lrint(value)); }

// 0 to 360.
inline double AngleDeg(double y, double x) {
  return std::fmod(std::atan2(y, x) / kDegree + 360, 360);
}

struct Plane {
  Size size;
  std::vector<double> values = std::vector<double>(size.pixels());

  double& at(int x, int y) { return values.at(static_cast<size_t>(y) * size.width + x); }
  double at(int x, int y) const { return values.at(static_cast<size_t>(y) * size.width + x); }
};

template <typename Function>
Plane Tabulate(Size size, Function value_at) {
  Plane plane = {size};
  for (int y = 0; y < size.height; ++y) {
    for (int x = 0; x < size.width; ++x) plane.at(x, y) = value_at(x, y);
  }
  return plane;
}

inline Plane PlaneOf(const testing::TestImage& image) {
  return Tabulate(image.size, [&](int x, int y) { return image.at(x, y); });
}

// With the border replicated.
inline double Bilinear(const Plane& plane, double x, double y) {
  const int left = static_cast<int>(std::floor(x));
  const int top = static_cast<int>(std::floor(y));
  const auto at = [&](int dx, int dy) {
    return plane.at(std::clamp(left + dx, 0, plane.size.width - 1),
                    std::clamp(top + dy, 0, plane.size.height - 1));
  };
  return std::lerp(std::lerp(at(0, 0), at(1, 0), x - left), std::lerp(at(0, 1), at(1, 1), x - left),
                   y - top);
}

// Of columns left..right-1 and rows top..bottom-1.
inline double BoxMean(const Plane& plane, int left, int top, int right, int bottom) {
  double sum = 0;
  for (int y = top; y < bottom; ++y) {
    for (int x = left; x < right; ++x) sum += plane.at(x, y);
  }
  return sum / (right - left) / (bottom - top);
}

// Each new pixel is the mean of the area that it covers.
inline Plane ResizeByArea(const Plane& plane, Size size) {
  const auto cover = [](int old_index, int index, int old_size, int new_size) {
    return std::max(0, std::min((old_index + 1) * new_size, (index + 1) * old_size) -
                           std::max(old_index * new_size, index * old_size));
  };
  const Size old = plane.size;
  const Plane narrow = Tabulate({size.width, old.height}, [&](int x, int y) {
    double sum = 0;
    for (int i = 0; i < old.width; ++i) sum += cover(i, x, old.width, size.width) * plane.at(i, y);
    return sum;
  });
  return Tabulate(size, [&](int x, int y) {
    double sum = 0;
    for (int i = 0; i < old.height; ++i)
      sum += cover(i, y, old.height, size.height) * narrow.at(x, i);
    return sum / static_cast<double>(old.pixels());
  });
}

// The quadratic through a sample and its neighbours in x, y and scale, by central differences.
struct Quadratic {
  template <typename Function>
  explicit Quadratic(Function sample) {
    const auto at = [&](int i, int a, int j, int b) {
      std::array<int, 3> offset = {};
      offset[i] += a;
      offset[j] += b;
      return sample(offset[0], offset[1], offset[2]);
    };
    for (int i = 0; i < 3; ++i) {
      gradient[i] = (at(i, 1, i, 0) - at(i, -1, i, 0)) / 2;
      for (int j = 0; j < 3; ++j) {
        hessian[i][j] =
            i == j ? at(i, 1, i, 0) + at(i, -1, i, 0) - 2 * sample(0, 0, 0)
                   : (at(i, 1, j, 1) - at(i, 1, j, -1) - at(i, -1, j, 1) + at(i, -1, j, -1)) / 4;
      }
    }
  }

  // Solves hessian * offset = -gradient.
  std::array<double, 3> Peak() const {
    const auto det = [](const Matrix& m) {
      double sum = 0;
      for (int i = 0; i < 3; ++i) {
        sum += m[0][i] *
               (m[1][(i + 1) % 3] * m[2][(i + 2) % 3] - m[1][(i + 2) % 3] * m[2][(i + 1) % 3]);
      }
      return sum;
    };
    std::array<double, 3> offset = {};
    for (int i = 0; i < 3 && det(hessian) != 0; ++i) {
      Matrix replaced = hessian;
      replaced[i] = gradient;
      offset[i] = -det(replaced) / det(hessian);
    }
    return offset;
  }

  using Matrix = std::array<std::array<double, 3>, 3>;
  std::array<double, 3> gradient = {};
  Matrix hessian = {};
};

}  // namespace fovea::reference
