// What a JPEG 2000 codestream (ITU-T T.800, annex A) will cost. OpenJPEG allocates for every tile
// while it reads the header, and leaves a tile that is missing black.
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "fovea/core/image.h"
#include "fovea/image/bytes.h"
#include "fovea/image/decode.h"

namespace fovea::image {

inline constexpr std::string_view kCodestreamSignature = "\xFF\x4F\xFF\x51";

struct Codestream {
  Size size;
  std::vector<int> component_bits;
  size_t tiles = 0;
  size_t table_bytes = 0;  // OpenJPEG's, for tiles, precincts and code-blocks.
};

// Throws if it is beyond the limits or not whole.
Codestream SurveyCodestream(Bytes data, const Limits& limits);

}  // namespace fovea::image
