// What Client::Match and Client::MatchMany take and give.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <vector>

#include "fovea/core/error.h"
#include "fovea/core/matches.h"
#include "fovea/v1/match.pb.h"

namespace fovea::client {

struct MatchResult {
  v1::MatchHeader header;      // The options in effect, the device and timings.
  std::vector<Match> matches;  // By ascending query row.
};

// Two sets to match, by their places among the sets.
struct SetPair {
  size_t query = 0;
  size_t train = 0;
};

// What became of one pair.
struct MatchOutcome {
  size_t index = 0;  // Its place among the pairs.
  std::optional<Error> error;
  MatchResult result;  // Empty if there is an error.
};

using MatchSink = std::function<void(MatchOutcome)>;

}  // namespace fovea::client
