// In which order pairs go to a server, and when their sets do. The Python client follows the same
// plan, and tests/set_plans.json tests both.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "fovea/client/set_pair.h"

namespace fovea::client::internal {

// The pairs' places, in an order in which any stretch of them needs few sets. The sets are numbered
// breadth first, so that partners get near numbers (Cuthill and McKee, 1969). The pairs then follow
// the Z curve, which walks a table in blocks of every size at once. So the order suits any amount
// of room, on a server or on its devices, and needs no set's size (Frigo et al., 1999).
std::vector<size_t> OrderPairs(std::span<const SetPair> pairs);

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

  // A pair's own sets are sent even if they are over the limits.
  SetPlan(std::vector<SetPair> pairs, uint64_t most_bytes, size_t most_sets);

  // One of these for each pair. A pair that is skipped sends nothing.
  Step Next(uint64_t query_bytes, uint64_t train_bytes);
  void Skip();

 private:
  static constexpr size_t kNever = SIZE_MAX;

  std::vector<SetPair> pairs_;
  uint64_t most_bytes_;
  size_t most_sets_;
  std::vector<SetPair> next_uses_;  // For each pair, the next pairs that need its two sets.
  // From the next pair that needs a set, and the set, to its bytes.
  std::map<std::pair<size_t, size_t>, uint64_t> held_;
  uint64_t held_bytes_ = 0;
  size_t now_ = 0;
};

}  // namespace fovea::client::internal
