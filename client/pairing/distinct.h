#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "fovea/client/set_pair.h"

namespace fovea::pairing {

// Each pair once, with its smaller image first, in ascending order.
inline std::vector<client::SetPair> Distinct(std::vector<client::SetPair> pairs) {
  for (auto& [query, train] : pairs) {
    if (query > train) std::swap(query, train);
  }
  std::ranges::sort(pairs, {},
                    [](client::SetPair pair) { return std::pair(pair.query, pair.train); });
  pairs.erase(std::unique(pairs.begin(), pairs.end()), pairs.end());
  return pairs;
}

}  // namespace fovea::pairing
