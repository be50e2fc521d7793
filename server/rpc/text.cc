#include "fovea/rpc/text.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

#include "fovea/core/error.h"
#include "fovea/net/unique_fd.h"

namespace fovea::server {

std::string ReadText(const std::string& path) {
  constexpr size_t kMostBytes = size_t{4} << 20;
  const auto fail = [&](std::string_view cause) {
    return Error(Reason::kInvalidOption, fmt::format("cannot read {}: {}", path, cause));
  };
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  std::array<char, 4096> block{};
  while (true) {
    const ssize_t count = file.get() < 0 ? -1 : read(file.get(), block.data(), block.size());
    if (count < 0) throw fail(std::system_category().message(errno));
    if (count == 0) break;
    text.append(block.data(), count);
    if (text.size() > kMostBytes) throw fail("it is larger than 4 MiB");
  }
  if (text.find('\0') != std::string::npos) throw fail("it is not text; save it as UTF-8");
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  return text.starts_with(kByteOrderMark) ? text.substr(kByteOrderMark.size()) : text;
}

std::vector<Line> LinesWithContent(std::string_view text) {
  std::vector<Line> lines;
  for (int number = 1; !text.empty(); ++number) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    const std::string_view line = Trim(text.substr(0, end));
    if (!line.empty() && !line.starts_with('#')) lines.push_back({number, line});
    text.remove_prefix(end);
    if (!text.empty()) text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);
  }
  return lines;
}

std::string_view Trim(std::string_view text) {
  constexpr std::string_view kBlanks = " \t";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

bool IsVisibleAscii(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c > ' ' && c <= '~'; });
}

}  // namespace fovea::server
