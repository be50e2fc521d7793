#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "fovea/core/matches.h"
#include "fovea/pipeline/descriptor_set_store.h"
#include "fovea/pipeline/job.h"

namespace fovea::server {

struct Pair {
  std::shared_ptr<const HeldSet> query;
  std::shared_ptr<const HeldSet> train;
  MatchOptions options;
  std::optional<VerifyOptions> verify;
};

// The most comparisons of 128 bytes in a pair: about as much work as the largest image.
uint64_t MaxComparisons(const Limits& limits);

// Throws an Error if the pair is not valid, or could never be admitted or run.
std::shared_ptr<Job> MakeMatchJob(Origin origin, std::string id, Pair pair);

}  // namespace fovea::server
