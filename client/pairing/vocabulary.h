// Visual words, learnt from a collection's own descriptors.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "fovea/core/matches.h"

namespace fovea::pairing {

// A descriptor of any type and length, projected and scaled to a fixed norm. Sums of integers do
// not depend on their order, so nothing that follows depends on the threads.
inline constexpr size_t kDimensions = 128;
using Embedding = std::array<int16_t, kDimensions>;

// A row that is zero or not finite gives zero.
Embedding Embed(const Descriptors& descriptors, size_t row);

// A tree of k-means clusterings, whose leaves are the words (Nistér and Stewénius 2006). Its size
// follows the sample's.
class Vocabulary {
 public:
  explicit Vocabulary(std::span<const Embedding> sample);

  // Words are numbered below this, with gaps.
  size_t size() const { return nodes_.size(); }
  uint32_t WordOf(const Embedding& point) const;
  const Embedding& CentreOf(uint32_t word) const { return nodes_[word].centre; }

 private:
  struct Node {
    Embedding centre = {};
    int32_t half_squared_norm = 0;
    uint32_t first_child = 0;
    uint32_t children = 0;
  };

  static Node NodeAt(const Embedding& centre);
  static size_t Nearest(std::span<const Node> nodes, const Embedding& point);
  static std::vector<Node> KMeans(std::span<const Embedding* const> points, size_t clusters);

  std::vector<Node> nodes_;  // The root is the first.
};

}  // namespace fovea::pairing
