// One of our own files of many pairs' matches, as docs/matching.md describes them.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "fovea/project/project.h"

namespace fovea::project {

// A pair's images are places among `names`.
struct MatchPart {
  std::vector<std::string> names;
  std::vector<MatchedPair> pairs;
  std::string metadata;
};

struct MatchPartIndex {
  std::vector<std::string> names;
  std::vector<StoredPair> pairs;
};

// The rules in the JSON of a MatchHeader, as in the file of one pair.
std::string MetadataOf(const Rules& rules);

// The file appears whole or not at all, and lists only the names that `pairs` use.
void WriteMatchPart(const std::filesystem::path& file, std::span<const std::string> names,
                    std::span<const MatchedPair> pairs, const std::string& metadata);

// These throw std::runtime_error. The second reads no matches.
MatchPart ReadMatchPart(const std::filesystem::path& file);
MatchPartIndex ReadMatchPartIndex(const std::filesystem::path& file);

}  // namespace fovea::project
