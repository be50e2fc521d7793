// OpenSfM's file of an image's matches: a gzipped pickle of a dictionary from another image's name
// to an array of rows. Our stamps follow in a second pickle, which Python's loader never reaches,
// and which goes when OpenSfM writes the file again.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fovea::project {

struct PickledPair {
  std::vector<std::array<int32_t, 2>> rows;
  std::optional<uint64_t> stamp;
};

using PickledMatches = std::map<std::string, PickledPair>;

// Takes protocols 3 and 4, as OpenSfM does, and runs nothing. Throws std::runtime_error.
PickledMatches Unpickle(std::string_view bytes);
PickledMatches ReadPickledMatches(const std::filesystem::path& file);

// The file appears whole or not at all. Throws std::system_error.
void WritePickledMatches(const std::filesystem::path& file, const PickledMatches& matches);

}  // namespace fovea::project
