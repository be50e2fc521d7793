#pragma once

#include <vector>

#include "fovea/core/options.h"

namespace fovea::sift {

// A symmetric filter, with an odd number of taps.
using Filter = std::vector<double>;

inline int RadiusOf(const Filter& filter) { return static_cast<int>(filter.size() / 2); }

// The Gaussian that makes `level` from the one before it, or level 0 from the image.
Filter StepFilter(int level, const SiftOptions& options);
int StepRadius(int level, const SiftOptions& options);

// One filter that does what two do in turn, less the tails that a float cannot show. Mirrored
// borders commute with symmetric filters, so it is the same there too.
Filter Compose(const Filter& first, const Filter& second);

}  // namespace fovea::sift
