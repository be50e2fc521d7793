#pragma once

#include <cstddef>

#include "fovea/extract/extractor.h"

namespace fovea {

// The most that the scale space may take if the extraction is to stay within the limit, or the
// least that it can take if that is more.
size_t ScaleSpaceAllowance(const Workload& workload, const ExtractOptions& options,
                           size_t device_limit_bytes);

}  // namespace fovea
