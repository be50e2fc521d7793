// What Client's calls for matching take and give.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "fovea/client/set_pair.h"
#include "fovea/core/error.h"
#include "fovea/core/geometry.h"
#include "fovea/core/matches.h"
#include "fovea/v1/match.pb.h"

namespace fovea::client {

// One image, as matching sees it.
struct MatchSet {
  Descriptors descriptors;
  View view;                            // Its keypoints and camera. Only verification needs them.
  std::shared_ptr<const void> storage;  // Keeps the arrays alive, if nothing else does.
};

// Shares the features' descriptors, and copies their positions.
MatchSet MatchSetOf(const Features& features, const Camera& camera = {});

// Loads the set with this index. It is called on the library's threads, perhaps on several at once
// and while the sink runs, and again whenever a set must be sent again. If it throws, every pair
// that names the set fails with that message.
using SetSource = std::function<MatchSet(size_t index)>;

struct PairOptions {
  v1::MatchOptions match;
  std::optional<v1::VerifyOptions> verify;  // Unset leaves the matches unverified.
};

struct MatchResult {
  v1::MatchHeader header;                   // The options in effect, the device and timings.
  std::vector<Match> matches;               // By ascending query row.
  std::vector<Neighbour> second_nearest;    // One for each match, if the options ask for them.
  std::optional<TwoViewGeometry> geometry;  // If the pair was verified.
};

// What became of one pair.
struct MatchOutcome {
  size_t index = 0;  // Its place among the pairs, counted through all parts.
  std::optional<Error> error;
  MatchResult result;  // Empty if there is an error.
  SetPair pair;
};

using MatchSink = std::function<void(MatchOutcome)>;

}  // namespace fovea::client
