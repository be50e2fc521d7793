#include "verify_reference.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numeric>
#include <random>
#include <utility>

namespace fovea::testing {
namespace {

template <size_t N>
using Square = std::array<std::array<double, N>, N>;

// By Jacobi's rotations, which leave the eigenvalues on the diagonal.
template <size_t N>
std::array<double, N> SmallestEigenvector(Square<N>& a) {
  Square<N> vectors = {};
  for (size_t i = 0; i < N; ++i) vectors[i][i] = 1;
  for (size_t step = 0; step < 8 * N * N; ++step) {
    const size_t p = step / N % N;
    const size_t q = step % N;
    if (p >= q || a[p][q] == 0) continue;
    const double angle = std::atan(2 * a[p][q] / (a[q][q] - a[p][p])) / 2;
    const auto rotate = [c = std::cos(angle), s = std::sin(angle)](double& x, double& y) {
      y = s * std::exchange(x, c * x - s * y) + c * y;
    };
    for (size_t k = 0; k < N; ++k) rotate(a[k][p], a[k][q]);
    for (size_t k = 0; k < N; ++k) rotate(a[p][k], a[q][k]);
    for (size_t k = 0; k < N; ++k) rotate(vectors[p][k], vectors[q][k]);
  }
  size_t smallest = 0;
  for (size_t i = 1; i < N; ++i) smallest = a[i][i] < a[smallest][smallest] ? i : smallest;
  return vectors[smallest];
}

template <size_t N>
void AddEquation(Square<N>& normal, const std::array<double, N>& row) {
  for (size_t i = 0; i < N * N; ++i) normal[i / N][i % N] += row[i / N] * row[i % N];
}

Square<3> Gram(const Matrix3& m) {
  Square<3> gram = {};
  for (size_t i = 0; i < 9; i += 3) AddEquation(gram, {m[i], m[i + 1], m[i + 2]});
  return gram;
}

Matrix3 Transposed(const Matrix3& m) {
  return {m[0], m[3], m[6], m[1], m[4], m[7], m[2], m[5], m[8]};
}

Matrix3 InverseIntrinsics(const Camera& camera) {
  const Matrix3 k = Intrinsics(camera);
  return {1 / k[0], 0, -k[2] / k[0], 0, 1 / k[4], -k[5] / k[4], 0, 0, 1};
}

Matrix3 Fit(const MatchedPair& pair, GeometryModel model, const std::vector<Match>& matches) {
  const Camera frame = {pair.query.camera.width, pair.query.camera.height,
                        pair.query.camera.width / 4.0};
  Square<9> normal = {};
  for (const Match& match : matches) {
    const ImagePoint from = pair.query.keypoints[match.query];
    const ImagePoint to = pair.train.keypoints[match.train];
    const auto [x, y, one] = RayOf(frame, from.x, from.y);
    const auto [u, v, w] = RayOf(frame, to.x, to.y);
    if (model == GeometryModel::kHomography) {
      AddEquation(normal, {x, y, 1, 0, 0, 0, -u * x, -u * y, -u});
      AddEquation(normal, {0, 0, 0, x, y, 1, -v * x, -v * y, -v});
    } else {
      AddEquation(normal, {u * x, u * y, u, v * x, v * y, v, x, y, 1});
    }
  }
  Matrix3 m = SmallestEigenvector(normal);
  if (model == GeometryModel::kHomography) {
    return Product(Intrinsics(frame), Product(m, InverseIntrinsics(frame)));
  }
  Square<3> gram = Gram(m);
  const Vector3 null = SmallestEigenvector(gram);
  const Vector3 rest = Apply(m, null);
  for (size_t i = 0; i < 9; ++i) m[i] -= rest[i / 3] * null[i % 3];
  return FundamentalOf(m, frame, frame);
}

}  // namespace

Matrix3 Product(const Matrix3& a, const Matrix3& b) {
  const Matrix3 columns = Transposed(b);
  Matrix3 product;
  for (size_t i = 0; i < 9; i += 3)
    std::ranges::copy(Apply(columns, {a[i], a[i + 1], a[i + 2]}), &product[i]);
  return product;
}

Vector3 Apply(const Matrix3& matrix, const Vector3& vector) {
  Vector3 result = {};
  for (size_t i = 0; i < 9; ++i) result[i / 3] += matrix[i] * vector[i % 3];
  return result;
}

Matrix3 Unit(Matrix3 matrix) {
  const double squares = std::inner_product(matrix.begin(), matrix.end(), matrix.begin(), 0.0);
  for (double& element : matrix) element /= std::sqrt(squares);
  return matrix;
}

Vector3 SingularValues(const Matrix3& matrix) {
  Square<3> gram = Gram(matrix);
  SmallestEigenvector(gram);
  Vector3 values;
  for (size_t i = 0; i < 3; ++i) values[i] = std::sqrt(std::abs(gram[i][i]));
  std::ranges::sort(values);
  return values;
}

Matrix3 Intrinsics(const Camera& camera) {
  const double x = camera.principal_x.value_or((camera.width - 1) / 2.0);
  const double y = camera.principal_y.value_or((camera.height - 1) / 2.0);
  return {camera.focal_x, 0, x, 0, camera.focal_y.value_or(camera.focal_x), y, 0, 0, 1};
}

Vector3 RayOf(const Camera& camera, double x, double y) {
  return Apply(InverseIntrinsics(camera), {x, y, 1});
}

Matrix3 FundamentalOf(const Matrix3& essential, const Camera& from, const Camera& to) {
  return Product(Transposed(InverseIntrinsics(to)), Product(essential, InverseIntrinsics(from)));
}

std::vector<double> Errors(const MatchedPair& pair, GeometryModel model, const Matrix3& matrix) {
  std::vector<double> errors;
  for (const Match& match : pair.matches) {
    const auto [x, y] = pair.query.keypoints[match.query];
    const auto [u, v] = pair.train.keypoints[match.train];
    const Vector3 a = Apply(matrix, {x, y, 1});
    const Vector3 b = Apply(Transposed(matrix), {u, v, 1});
    errors.push_back(model == GeometryModel::kHomography
                         ? std::hypot(a[0] / a[2] - u, a[1] / a[2] - v)
                         : std::abs(a[0] * u + a[1] * v + a[2]) /
                               std::sqrt(a[0] * a[0] + a[1] * a[1] + b[0] * b[0] + b[1] * b[1]));
  }
  return errors;
}

std::vector<uint8_t> Inliers(const MatchedPair& pair, GeometryModel model, const Matrix3& matrix,
                             double max_error) {
  std::vector<uint8_t> inliers;
  std::ranges::transform(Errors(pair, model, matrix), std::back_inserter(inliers),
                         [&](double error) { return error < max_error; });
  return inliers;
}

Matrix3 ReferenceRansac(const MatchedPair& pair, GeometryModel model) {
  const auto support = [&](const Matrix3& matrix) {
    const std::vector<uint8_t> inliers = Inliers(pair, model, matrix);
    std::vector<Match> matches;
    for (size_t i = 0; i < inliers.size(); ++i) {
      if (inliers[i] != 0) matches.push_back(pair.matches[i]);
    }
    return matches;
  };
  std::mt19937 random(pair.matches.size());
  Matrix3 best = {};
  size_t most = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    std::vector<Match> matches(model == GeometryModel::kHomography ? 4 : 8);
    std::ranges::sample(pair.matches, matches.begin(), std::ssize(matches), random);
    Matrix3 matrix = Fit(pair, model, matches);
    if (support(matrix).size() <= most) continue;
    for (int refit = 0; refit < 5; ++refit) matrix = Fit(pair, model, support(matrix));
    if (const size_t count = support(matrix).size(); count > most) {
      most = count;
      best = matrix;
    }
  }
  return best;
}

}  // namespace fovea::testing
