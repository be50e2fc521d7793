#include "fovea/pairing/name_order.h"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <string_view>
#include <tuple>

namespace fovea::pairing {
namespace {

constexpr std::string_view kDigits = "0123456789";

// Text that sorts as the name should. A number is preceded by its length, unless it is the fraction
// of a time stamp such as 1305031102.17.png. strverscmp would take frame010 for a fraction too.
std::u32string SortKey(std::string_view name) {
  const auto starts_with_digit = [](std::string_view text) {
    return !text.empty() && kDigits.find(text.front()) != std::string_view::npos;
  };
  constexpr size_t kShortestTimeStamp = 9;
  std::u32string key;
  size_t whole_digits = 0;
  while (!name.empty()) {
    if (!starts_with_digit(name)) {
      const auto letter = static_cast<unsigned char>(name.front());
      if (letter != '.') whole_digits = 0;
      key += static_cast<char32_t>(letter == '/' ? 0 : std::tolower(letter));
      name.remove_prefix(1);
      continue;
    }
    std::string_view digits = name.substr(0, name.find_first_not_of(kDigits));
    name.remove_prefix(digits.size());
    if (whole_digits < kShortestTimeStamp) {
      digits.remove_prefix(std::min(digits.find_first_not_of('0'), digits.size()));
      key += {U'0', static_cast<char32_t>(digits.size())};
    }
    key.append(digits.begin(), digits.end());
    whole_digits = digits.size();
  }
  return key;
}

}  // namespace

std::vector<size_t> OrderByName(std::span<const std::string> names) {
  std::vector<std::u32string> keys(names.size());
  std::ranges::transform(names, keys.begin(), SortKey);
  std::vector<size_t> order(names.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t i) { return std::tie(keys[i], names[i]); });
  return order;
}

}  // namespace fovea::pairing
