#include "verify_scene.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "verify_reference.h"

namespace fovea::testing {
namespace {

Matrix3 Turn(size_t axis, double angle) {
  Matrix3 turn = {};
  const size_t a = (axis + 1) % 3;
  const size_t b = (axis + 2) % 3;
  turn[4 * axis] = 1;
  turn[4 * a] = turn[4 * b] = std::cos(angle);
  turn[3 * b + a] = std::sin(angle);
  turn[3 * a + b] = -std::sin(angle);
  return turn;
}

}  // namespace

void Scene::Add(ImagePoint first, ImagePoint second, bool inlier) {
  const auto row = static_cast<int32_t>(matches.size());
  matches.push_back({row, row});
  from.push_back(first);
  to.push_back(second);
  inliers.push_back(inlier ? 1 : 0);
}

Scene MakeScene(const SceneOptions& options) {
  std::mt19937 random(options.seed);
  const auto uniform = [&](double least, double most) {
    return std::uniform_real_distribution(least, most)(random);
  };
  const auto noisy = [&](double x, double y) {
    std::normal_distribution<double> noise;
    return ImagePoint{static_cast<float>(x + options.noise_px * noise(random)),
                      static_cast<float>(y + options.noise_px * noise(random))};
  };
  const Matrix3 roll = Turn(2, uniform(-3, 3));
  const Matrix3 tilt = Turn(0, uniform(-0.1, 0.1));
  const Matrix3 rotation = Product(roll, Product(tilt, Turn(1, uniform(-0.1, 0.1))));
  const double heading = uniform(-3, 3);
  const double baseline = options.layout == Layout::kRotation ? 0 : 1.5;
  const Vector3 t = {baseline * std::cos(heading), baseline * std::sin(heading),
                     baseline * uniform(-0.5, 0.5)};

  Scene scene;
  scene.essential = Unit(Product({0, -t[2], t[1], t[2], 0, -t[0], -t[1], t[0], 0}, rotation));
  std::vector<uint8_t> right(options.inliers, 1);
  right.resize(options.inliers + options.outliers);
  std::ranges::shuffle(right, random);
  while (scene.matches.size() < right.size()) {
    const bool inlier = right[scene.matches.size()] != 0;
    const double x = uniform(0, options.from.width);
    const double y =
        options.layout == Layout::kLine ? 300 + x / 3 : uniform(0, options.from.height);
    const Vector3 ray = RayOf(options.from, x, y);
    const double depth = options.layout == Layout::kDeep ? uniform(4, 10) : 6 / (1 + 0.3 * ray[0]);
    Vector3 point = Apply(rotation, ray);
    for (size_t i = 0; i < 3; ++i) point[i] = depth * point[i] + t[i];
    const Vector3 seen = Apply(Intrinsics(options.to), point);
    const double u = inlier ? seen[0] / seen[2] : uniform(0, options.to.width);
    const double v = inlier ? seen[1] / seen[2] : uniform(0, options.to.height);
    if (u < 0 || v < 0 || u > options.to.width || v > options.to.height) continue;
    const ImagePoint first = noisy(x, y);
    scene.Add(first, noisy(u, v), inlier);
  }
  return scene;
}

}  // namespace fovea::testing
