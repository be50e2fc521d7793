#pragma once

#include <cstddef>
#include <filesystem>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "fovea/cli/console.h"

namespace fovea::cli {

// What has become of the pairs of a `fovea match-all`.
struct PairTally {
  size_t skipped = 0;  // They were done before.
  size_t total = 0;    // Those that were to do.
  size_t matched = 0;
  size_t failed = 0;
  size_t verified = 0;  // Those of the matched that have a geometry.
  size_t inliers = 0;
  size_t unverified_matches = 0;
  std::set<std::string> devices;

  size_t left() const { return total - matched - failed; }
};

// One line.
std::string Summarize(const PairTally& tally, size_t images,
                      const std::filesystem::path& destination, Seconds elapsed);

// Lines that name every image outside the largest of `groups`, which comes first.
std::string DescribeConnections(std::span<const std::vector<size_t>> groups,
                                std::span<const std::string> names);

}  // namespace fovea::cli
