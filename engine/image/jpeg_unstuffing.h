#pragma once

#include <cstdint>
#include <span>
#include <variant>
#include <vector>

#include "fovea/core/staged_jpeg.h"

namespace fovea::image {

// Copies a JPEG's scan of `intervals` restart intervals into `stream`, without its stuffed zeros
// and markers, and returns the byte at which each interval ends there. `rest` is the file from the
// start of the scan. It declines a scan that does not fit, or whose restart markers are out of
// order.
std::variant<std::vector<uint32_t>, JpegDecline> Unstuff(std::span<const uint8_t> rest,
                                                         uint32_t intervals,
                                                         std::span<uint8_t> stream);

}  // namespace fovea::image
