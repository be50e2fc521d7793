// Reading any file as many pairs' matches either throws a std::runtime_error or gives pairs whose
// names and inliers are all there.

#include <cstdint>
#include <stdexcept>

#include "files.h"
#include "fovea/project/match_part.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) try {
  using fovea::fuzz::Require;
  const fovea::project::MatchPart part = fovea::project::ReadMatchPart(
      fovea::fuzz::AsArchive({reinterpret_cast<const char*>(data), size}));
  for (const fovea::project::MatchedPair& pair : part.pairs) {
    Require(pair.first < part.names.size() && pair.second < part.names.size());
    Require(!pair.geometry || pair.geometry->inliers.size() == pair.matches.size());
  }
  return 0;
} catch (const std::runtime_error&) {
  return 0;
}
