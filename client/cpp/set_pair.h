#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

namespace fovea::client {

// Two sets to match, by their places among the sets.
struct SetPair {
  size_t query = 0;
  size_t train = 0;

  bool operator==(const SetPair&) const = default;
};

// Gives the next part of the pairs, or nothing after the last. A part may be empty. Each part is
// planned by itself and takes about 60 bytes a pair, so a million pairs are a good size.
using PairSource = std::function<std::optional<std::vector<SetPair>>()>;

// All of `pairs` as one part.
inline PairSource PairsOf(std::vector<SetPair> pairs) {
  return [part = std::optional(std::move(pairs))]() mutable { return std::exchange(part, {}); };
}

}  // namespace fovea::client
