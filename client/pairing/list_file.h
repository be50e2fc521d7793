#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

namespace fovea::pairing {

struct ListLine {
  size_t number = 0;  // From 1, as an editor counts.
  std::string text;   // Without the white space around it.

  bool operator==(const ListLine&) const = default;
};

// The entries of a text file or a pipe as people save it: in UTF-8, or in UTF-16 with a byte-order
// mark, and with any line ending. Blank lines and those that start with # are left out. Throws
// Error(kInvalidRequest) if the file cannot be read or is not text.
std::vector<ListLine> ReadListFile(const std::filesystem::path& file);

}  // namespace fovea::pairing
