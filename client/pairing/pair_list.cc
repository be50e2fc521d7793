#include <fmt/core.h>

#include <algorithm>
#include <string_view>
#include <unordered_map>

#include "fovea/core/error.h"
#include "fovea/pairing/distinct.h"
#include "fovea/pairing/list_file.h"
#include "fovea/pairing/pairing.h"

namespace fovea::pairing {
namespace {

constexpr std::string_view kSpace = " \t";
constexpr size_t kLongestLine = 8192;  // Two paths.

class PairParser {
 public:
  explicit PairParser(std::span<const std::string> names) {
    for (size_t i = 0; i < names.size(); ++i) images_.emplace(names[i], i);
  }

  // A name may hold spaces, so each gap is tried as the one between the two. Throws Error.
  SetPair Parse(std::string_view line) const {
    if (line.size() > kLongestLine) Refuse("the line is too long to be two names");
    std::optional<SetPair> pair;
    std::optional<std::string_view> unknown;
    size_t gaps = 0;
    for (size_t end = 0, start = 0; (end = line.find_first_of(kSpace, start)) != line.npos;
         ++gaps) {
      start = line.find_first_not_of(kSpace, end);
      const std::optional<size_t> first = Find(line.substr(0, end));
      const std::optional<size_t> second = Find(line.substr(start));
      if (first && second) {
        if (pair) Refuse("the line can be read as two different pairs");
        pair = {*first, *second};
      } else if (first || second) {
        unknown = first ? line.substr(start) : line.substr(0, end);
      }
    }
    if (pair) return *pair;
    if (unknown) Refuse(fmt::format("the project has no image \"{:.200}\"", *unknown));
    if (gaps == 0) Refuse(fmt::format("\"{:.200}\" is not two names with a space between", line));
    Refuse(fmt::format("\"{:.200}\" names no image of the project", line));
  }

 private:
  [[noreturn]] static void Refuse(const std::string& cause) {
    throw Error(Reason::kInvalidRequest, cause);
  }

  // Also as `find .` or Windows would write it.
  std::optional<size_t> Find(std::string_view name) const {
    auto found = images_.find(name);
    if (found == images_.end()) {
      std::string plain(name);
      std::ranges::replace(plain, '\\', '/');
      found = images_.find(std::string_view(plain).substr(plain.starts_with("./") ? 2 : 0));
    }
    return found == images_.end() ? std::nullopt : std::optional(found->second);
  }

  std::unordered_map<std::string_view, size_t> images_;
};

}  // namespace

ListedPairs ReadPairList(const std::filesystem::path& file, std::span<const std::string> names) {
  const PairParser parser(names);
  ListedPairs listed;
  const std::vector<ListLine> lines = ReadListFile(file);
  if (lines.empty()) listed.errors.push_back(fmt::format("{}: it lists no pairs", file.string()));
  for (const ListLine& line : lines) {
    try {
      const SetPair pair = parser.Parse(line.text);
      // Lists from retrieval often give an image as its own best match.
      if (pair.query != pair.train) listed.pairs.push_back(pair);
    } catch (const Error& error) {
      listed.errors.push_back(fmt::format("{}:{}: {}", file.string(), line.number, error.what()));
    }
  }
  listed.pairs = Distinct(std::move(listed.pairs));
  return listed;
}

}  // namespace fovea::pairing
