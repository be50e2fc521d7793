#include "fovea/testing/images.h"

#include <algorithm>
#include <cmath>

namespace fovea::testing {
namespace {

// A value from -1 to 1 for each lattice point.
double Lattice(int x, int y, uint32_t seed) {
  uint32_t hash = static_cast<uint32_t>(x) * 0x9E3779B1U + static_cast<uint32_t>(y) * 0x85EBCA77U +
                  seed * 0xC2B2AE3DU;
  for (int round = 0; round < 3; ++round) hash = (hash ^ (hash >> 15)) * 0x2C1B3C6DU;
  return static_cast<double>(hash >> 8) / (1 << 23) - 1;
}

double SmoothNoise(double x, double y, uint32_t seed) {
  const int left = static_cast<int>(x);
  const int top = static_cast<int>(y);
  const auto row = [&](int at) {
    return std::lerp(Lattice(left, at, seed), Lattice(left + 1, at, seed), x - left);
  };
  return std::lerp(row(top), row(top + 1), y - top);
}

}  // namespace

TestImage Flat(Size size, uint8_t value) {
  return {size, std::vector<uint8_t>(size.pixels(), value)};
}

TestImage Texture(Size size, uint32_t seed) {
  TestImage image = Flat(size, 0);
  for (int y = 0; y < size.height; ++y) {
    for (int x = 0; x < size.width; ++x) {
      double value = 128;
      for (uint32_t band = 0; band < 5; ++band) {
        const double period = 2.3 * (1U << band);
        value += 45 * SmoothNoise(x / period, y / period, 5 * seed + band);
      }
      image.at(x, y) = static_cast<uint8_t>(std::clamp(value, 0.0, 255.0));
    }
  }
  return image;
}

}  // namespace fovea::testing
