#include "fovea/pairing/list_file.h"

#include <fmt/core.h>
#include <iconv.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string_view>

#include "fovea/files/system.h"

namespace fovea::pairing {
namespace {

constexpr uint64_t kMostBytes = uint64_t{1} << 32;
constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";
constexpr std::string_view kSpace = " \t";

// Windows PowerShell writes UTF-16. What does not convert stays as it is.
std::string ToUtf8(std::string text) {
  if (!text.starts_with("\xFF\xFE") && !text.starts_with("\xFE\xFF")) return text;
  iconv_t opened = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<intptr_t>(opened) == -1) return text;
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
  std::string converted(2 * text.size(), '\0');
  char* from = text.data();
  char* to = converted.data();
  size_t from_left = text.size();
  size_t to_left = converted.size();
  iconv(converter.get(), &from, &from_left, &to, &to_left);
  converted.resize(converted.size() - to_left);
  return from_left == 0 ? converted : text;
}

}  // namespace

std::vector<ListLine> ReadListFile(const std::filesystem::path& file) {
  const std::string text = ToUtf8(files::ReadFile(file, kMostBytes, Reason::kInvalidRequest));
  if (text.find('\0') != std::string::npos) {
    throw Error(Reason::kInvalidRequest, fmt::format("{} is not a text file", file.string()));
  }
  std::vector<ListLine> lines;
  std::string_view rest = text;
  for (size_t number = 1; !rest.empty(); ++number) {
    std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
    rest.remove_prefix(line.size());
    rest.remove_prefix(rest.starts_with("\r\n") ? 2 : std::min<size_t>(1, rest.size()));
    // Lists that were joined have a mark on later lines too.
    if (line.starts_with(kUtf8Mark)) line.remove_prefix(kUtf8Mark.size());
    line = line.substr(0, line.find_last_not_of(kSpace) + 1);
    if (line.empty()) continue;
    line.remove_prefix(line.find_first_not_of(kSpace));
    if (!line.starts_with('#')) lines.push_back({number, std::string(line)});
  }
  return lines;
}

}  // namespace fovea::pairing
