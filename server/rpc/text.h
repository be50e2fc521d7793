// Small text files, as any editor saves them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace fovea::server {

// The file without its byte order mark. Throws Error(kInvalidOption).
std::string ReadText(const std::string& path);

struct Line {
  int number = 0;
  std::string_view text;
};

// The trimmed lines that are not blank and do not start with '#'.
std::vector<Line> LinesWithContent(std::string_view text);

std::string_view Trim(std::string_view text);

// It has no spaces, control characters or bytes beyond ASCII.
bool IsVisibleAscii(std::string_view text);

}  // namespace fovea::server
