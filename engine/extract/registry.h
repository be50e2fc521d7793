#pragma once

#include <string_view>

#include "fovea/common/algorithm.h"

namespace fovea {

// Throws Error(kNotBuilt) if this build left it out.
const Algorithm& FindAlgorithm(std::string_view name);

// Those of its own detector, or of the one that it borrows.
ThresholdRange ThresholdsOf(const AlgorithmOptions& algorithm);

// The format of the descriptors that these options give.
DescriptorFormat FormatOf(const ExtractOptions& options);

}  // namespace fovea
