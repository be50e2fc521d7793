#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "fovea/core/matches.h"
#include "fovea/pipeline/job.h"

namespace fovea::server {

struct Pair {
  std::shared_ptr<const Descriptors> query;
  std::shared_ptr<const Descriptors> train;
  MatchOptions options;
};

// The most comparisons of 128 bytes in a pair: about as much work as the largest image.
uint64_t MaxComparisons(const Limits& limits);

// Throws an Error if the pair is not valid, or could never be admitted or run.
std::shared_ptr<Job> MakeMatchJob(Origin origin, std::string id, Pair pair);

}  // namespace fovea::server
