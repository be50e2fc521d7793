// Random descriptor sets, and matching as plainly as it can be written.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "fovea/match/matcher.h"

namespace fovea::reference {

struct DescriptorSet {
  std::vector<std::byte> bytes;
  DescriptorFormat format;

  Descriptors view() const { return {bytes, format}; }
};

// Whole numbers below `levels`, so that even sums of floats are exact. Few levels make many ties.
DescriptorSet RandomSet(size_t rows, DescriptorFormat format, unsigned levels, uint32_t seed);

FoundMatches FindMatches(const Descriptors& query, const Descriptors& train,
                         const MatchOptions& options);

}  // namespace fovea::reference
