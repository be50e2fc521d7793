#include "fovea/pairing/vocabulary.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>
#include <utility>

namespace fovea::pairing {
namespace {

constexpr float kNorm = 4096;
constexpr size_t kLevels = 3;
constexpr size_t kMostChildren = 32;
// A word's centre must not be drawn towards the few descriptors whose residuals are compared.
constexpr size_t kPointsPerWord = 16;
constexpr size_t kMostPointsPerCluster = 128;
constexpr int kIterations = 6;

using Vector = std::array<float, kDimensions>;

// 31 rows of them, so that elements which are folded together seldom share their signs.
const auto& RandomSigns() {
  static const auto signs = [] {
    std::array<Vector, 31> rows{};
    std::mt19937 random(1);  // NOLINT(cert-msc*): every run must choose the same pairs.
    for (Vector& row : rows) std::ranges::generate(row, [&] { return random() % 2 ? 1.F : -1.F; });
    return rows;
  }();
  return signs;
}

// Adds up `length` elements with random signs, kDimensions apart.
template <typename Element>
Vector Fold(size_t length, Element element) {
  Vector sums{};
  for (size_t first = 0; first < length; first += kDimensions) {
    const Vector& signs = RandomSigns()[first / kDimensions % RandomSigns().size()];
    const size_t count = std::min(kDimensions, length - first);
    for (size_t i = 0; i < count; ++i) sums[i] += signs[i] * element(first + i);
  }
  return sums;
}

Vector Fold(const std::byte* row, DescriptorFormat format) {
  if (IsHamming(format.type)) {
    return Fold(8 * format.length, [row](size_t i) {
      return static_cast<float>(std::to_integer<int>(row[i / 8] >> i % 8) % 2) - 0.5F;
    });
  }
  if (format.type == DescriptorType::kUint8) {
    return Fold(format.length, [row](size_t i) { return static_cast<float>(row[i]); });
  }
  return Fold(format.length, [row](size_t i) {
    float value = 0;
    std::memcpy(&value, row + i * sizeof value, sizeof value);
    return value;
  });
}

// After random signs, Hadamard's transform is a random rotation. It spreads a descriptor's energy
// over all elements, so that each of their signs tells as much.
Vector Hadamard(Vector in) {
  constexpr size_t kHalf = kDimensions / 2;
  for (size_t stage = 1; stage < kDimensions; stage *= 2) {
    Vector out;
    for (size_t i = 0; i < kHalf; ++i) {
      out[2 * i] = in[i] + in[i + kHalf];
      out[2 * i + 1] = in[i] - in[i + kHalf];
    }
    in = out;
  }
  return in;
}

int32_t Dot(const Embedding& a, const Embedding& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0);
}

}  // namespace

Embedding Embed(const Descriptors& descriptors, size_t row) {
  const DescriptorFormat format = descriptors.format;
  const Vector rotated = Hadamard(Fold(&descriptors.bytes[row * format.bytes()], format));
  const float squared_norm =
      std::inner_product(rotated.begin(), rotated.end(), rotated.begin(), 0.F);
  Embedding point{};
  if (!std::isnormal(squared_norm)) return point;
  const float scale = kNorm / std::sqrt(squared_norm);
  for (size_t i = 0; i < kDimensions; ++i) point[i] = static_cast<int16_t>(rotated[i] * scale);
  return point;
}

Vocabulary::Vocabulary(std::span<const Embedding> sample) : nodes_(1) {
  std::vector<std::vector<const Embedding*>> members(1);
  for (const Embedding& point : sample) members[0].push_back(&point);
  for (size_t level = 0, node = 0; level < kLevels; ++level) {
    for (const size_t end = nodes_.size(); node < end; ++node) {
      const std::vector<const Embedding*> points = std::move(members[node]);
      const size_t clusters = std::min(kMostChildren, points.size() / kPointsPerWord);
      if (clusters < 2) continue;
      const std::vector<Node> children = KMeans(points, clusters);
      const size_t first = nodes_.size();
      nodes_[node].first_child = first;
      nodes_[node].children = children.size();
      nodes_.insert(nodes_.end(), children.begin(), children.end());
      members.resize(nodes_.size());
      for (const Embedding* point : points)
        members[first + Nearest(children, *point)].push_back(point);
    }
  }
}

uint32_t Vocabulary::WordOf(const Embedding& point) const {
  uint32_t word = 0;
  while (nodes_[word].children > 0) {
    const Node& node = nodes_[word];
    word = node.first_child + Nearest({&nodes_[node.first_child], node.children}, point);
  }
  return word;
}

Vocabulary::Node Vocabulary::NodeAt(const Embedding& centre) {
  return {centre, Dot(centre, centre) / 2};
}

size_t Vocabulary::Nearest(std::span<const Node> nodes, const Embedding& point) {
  size_t nearest = 0;
  int32_t least = INT32_MAX;
  for (size_t i = 0; i < nodes.size(); ++i) {
    const int32_t distance = nodes[i].half_squared_norm - Dot(nodes[i].centre, point);
    nearest = distance < least ? i : nearest;
    least = std::min(least, distance);
  }
  return nearest;
}

// Lloyd's iterations, over evenly spaced points.
std::vector<Vocabulary::Node> Vocabulary::KMeans(std::span<const Embedding* const> points,
                                                 size_t clusters) {
  std::vector<Node> nodes(clusters);
  for (size_t i = 0; i < clusters; ++i) nodes[i] = NodeAt(*points[i * points.size() / clusters]);
  const size_t used = std::min(points.size(), clusters * kMostPointsPerCluster);
  for (int iteration = 0; iteration < kIterations; ++iteration) {
    std::vector<std::array<int32_t, kDimensions>> sums(clusters);
    std::vector<int32_t> counts(clusters);
    for (size_t i = 0; i < used; ++i) {
      const Embedding& point = *points[i * points.size() / used];
      const size_t cluster = Nearest(nodes, point);
      std::ranges::transform(sums[cluster], point, sums[cluster].begin(), std::plus());
      ++counts[cluster];
    }
    for (size_t i = 0; i < clusters; ++i) {
      if (counts[i] == 0) continue;
      Embedding mean;
      std::ranges::transform(sums[i], mean.begin(), [&](int32_t sum) { return sum / counts[i]; });
      nodes[i] = NodeAt(mean);
    }
  }
  return nodes;
}

}  // namespace fovea::pairing
