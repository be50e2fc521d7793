// How a struct of options describes itself. Its ForEach calls visit(field, Option) for each field,
// and validation, the conversions to the API's messages, the flags and their help all follow from
// that. A field has the same name in the API's message.
#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>
#include <variant>

namespace fovea {

struct Option {
  std::string_view name;
  std::string_view help;
  double least = 0;  // Of a number, of each entry of a list, or of an enum's value.
  double most = UINT32_MAX;
  std::string_view choices;  // Of an enum, from its value 1, as in "opencv or lowe".
  std::string_view flag;     // If it is not the name.
  bool describes = false;    // It has no effect when the algorithm only detects for another.
};

// A choice among structs of options, each of which has a kName. It is a oneof in the API.
template <typename T>
inline constexpr bool kIsChoice = false;
template <typename... Members>
inline constexpr bool kIsChoice<std::variant<Members...>> = true;

// Calls visit with the defaults of each member.
template <typename... Members>
void ForEachMember(const std::variant<Members...>& /*choice*/, auto visit) {
  (visit(Members()), ...);
}

// Throws Error(kInvalidOption) if the value is out of range or NaN. `owner` may be empty.
void CheckRange(std::string_view owner, const Option& option, double value);

// Checks every field, with those of the chosen members, and then each struct's own Check.
template <typename Options>
void CheckFields(const Options& options, std::string_view owner = {}) {
  Options::ForEach(options, [&]<typename T>(const T& value, const Option& option) {
    if constexpr (kIsChoice<T>) {
      std::visit([](const auto& member) { CheckFields(member, member.kName); }, value);
    } else if constexpr (std::is_enum_v<T>) {
      CheckRange(owner, option, static_cast<int>(value));
    } else if constexpr (std::is_arithmetic_v<T>) {
      CheckRange(owner, option, value);
    } else if constexpr (!std::is_convertible_v<T, std::string_view>) {
      for (const uint32_t entry : value) CheckRange(owner, option, entry);
    }
  });
  if constexpr (requires { options.Check(); }) options.Check();
}

}  // namespace fovea
