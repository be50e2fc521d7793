#pragma once

#include <cstddef>
#include <cstdint>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "fovea/client/match.h"

namespace fovea::client::internal {

// Decides when each set is sent to a server and when it is released, for pairs in a given order. A
// set goes just before its first pair and is released after its last. When the server cannot hold
// all that are still needed, the one that is needed latest makes room (Belady, 1966).
class SetPlan {
 public:
  // What to do before a pair: release these sets, and then send those.
  struct Step {
    std::vector<size_t> release;
    std::vector<size_t> send;
  };

  // A pair's own sets are sent even if they are over the limits, for the server to refuse.
  SetPlan(std::vector<uint64_t> set_bytes, std::vector<SetPair> pairs, uint64_t most_bytes,
          size_t most_sets);

  // Once for each pair.
  Step Next();

 private:
  static constexpr size_t kNever = SIZE_MAX;

  std::vector<uint64_t> set_bytes_;
  std::vector<SetPair> pairs_;
  uint64_t most_bytes_;
  size_t most_sets_;
  std::vector<SetPair> next_uses_;  // For each pair, the next pairs that need its two sets.
  std::set<std::pair<size_t, size_t>> held_;  // The next pair that needs a set, and the set.
  uint64_t held_bytes_ = 0;
  size_t now_ = 0;
};

}  // namespace fovea::client::internal
