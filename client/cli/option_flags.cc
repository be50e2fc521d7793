#include "fovea/cli/option_flags.h"

#include <fmt/format.h>
#include <google/protobuf/descriptor.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <fstream>
#include <sstream>
#include <vector>

#include "fovea/cli/usage_error.h"
#include "fovea/convert/options.h"

namespace fovea::cli {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::OneofDescriptor;

// The one option that an algorithm and the detector that it borrows both have.
constexpr std::string_view kDetector = "detector";
constexpr Option kDetectorOctaves = {.name = "octaves",
                                     .help = "The octaves of FREAK's sift or surf detector",
                                     .flag = "detector_octaves"};

std::string Dashed(std::string_view name) {
  std::string text(name);
  std::ranges::replace(text, '_', '-');
  return text;
}

// "b" for 2 and "a, b or c".
std::string ChoiceNumber(std::string_view choices, int number) {
  std::istringstream words{Dashed(choices)};
  std::string word;
  while (number > 0 && words >> word) number -= word == "or" ? 0 : 1;
  return word.substr(0, word.find(','));
}

template <typename T>
OptionFlag FlagOf(std::string_view owner, const Option& option, const T& value) {
  OptionFlag flag = {owner, option, Dashed(option.flag.empty() ? option.name : option.flag),
                     "NAME"};
  if constexpr (kIsChoice<T>) {
    std::vector<std::string_view> names;
    ForEachMember(value, [&](const auto& member) { names.push_back(member.kName); });
    flag.details =
        fmt::format(": {} or {} (default {})", fmt::join(names.begin(), names.end() - 1, ", "),
                    names.back(), names.front());
  } else if constexpr (std::is_same_v<T, bool>) {
    flag.value = "";
    flag.details = value ? " (default on)" : "";
  } else if constexpr (std::is_arithmetic_v<T>) {
    flag.value = std::is_integral_v<T> ? "N" : "X";
    const std::string range =
        option.most < UINT32_MAX ? fmt::format("{} to {}; ", option.least, option.most) : "";
    flag.details = fmt::format(" ({}default {:.5g})", range, static_cast<double>(value));
  } else if constexpr (std::is_same_v<T, std::vector<uint32_t>>) {
    flag.value = "FILE";
  } else {
    flag.details = ": " + Dashed(option.choices);
    if constexpr (std::is_enum_v<T>) {
      if (const int number = static_cast<int>(value); number != 0)
        flag.details += fmt::format(" (default {})", ChoiceNumber(option.choices, number));
    }
  }
  return flag;
}

template <typename Options>
void AddFlags(const Options& defaults, std::string_view owner, std::vector<OptionFlag>& flags) {
  if (std::ranges::count(flags, owner, &OptionFlag::owner) != 0) return;
  Options::ForEach(defaults, [&](const auto& value, const Option& option) {
    if (!option.help.empty()) flags.push_back(FlagOf(owner, option, value));
  });
  Options::ForEach(defaults, [&]<typename T>(const T& value, const Option& /*option*/) {
    if constexpr (kIsChoice<T>)
      ForEachMember(value, [&](const auto& member) { AddFlags(member, member.kName, flags); });
  });
}

[[noreturn]] void Refuse(const OptionFlag& flag, std::string_view text, std::string_view wanted) {
  throw UsageError(fmt::format("--{} takes {}, not \"{:.40}\"", flag.name, wanted, text));
}

template <typename Number>
Number ParseNumber(const OptionFlag& flag, std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) {
    Refuse(flag, text, std::is_integral_v<Number> ? "whole numbers from 0 up" : "a number");
  }
  return value;
}

int Choose(const OptionFlag& flag, const std::string& text, std::span<const std::string> names) {
  const auto found = std::ranges::find(names, text);
  if (found == names.end()) Refuse(flag, text, fmt::format("one of {}", fmt::join(names, ", ")));
  return static_cast<int>(found - names.begin());
}

// SELECTION_RESPONSE_SIZE is "response-size". Value 0 is always UNSPECIFIED, and gives the prefix.
int ParseEnum(const OptionFlag& flag, const std::string& text, const FieldDescriptor& field) {
  const auto& type = *field.enum_type();
  const size_t prefix = type.value(0)->name().rfind('_') + 1;
  std::vector<std::string> names;
  for (int i = 1; i < type.value_count(); ++i) {
    std::string& name = names.emplace_back(type.value(i)->name().substr(prefix));
    std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
    std::ranges::replace(name, '_', '-');
  }
  return type.value(1 + Choose(flag, text, names))->number();
}

std::vector<uint32_t> ReadNumbers(const OptionFlag& flag, const std::string& file) {
  std::ifstream input(file);
  std::vector<uint32_t> numbers;
  for (std::string word; input >> word;) {
    std::istringstream parts(word);
    for (std::string part; std::getline(parts, part, ',');) {
      if (!part.empty()) numbers.push_back(ParseNumber<uint32_t>(flag, part));
    }
  }
  if (numbers.empty()) Refuse(flag, file, "a readable file of numbers");
  return numbers;
}

void SetValue(const OptionFlag& flag, const std::string& text, Message& message,
              const FieldDescriptor* field) {
  const auto& reflection = *message.GetReflection();
  if (field->is_repeated()) {
    for (const uint32_t n : ReadNumbers(flag, text)) reflection.AddUInt32(&message, field, n);
    return;
  }
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_BOOL:
      return reflection.SetBool(&message, field, text == "true");
    case FieldDescriptor::CPPTYPE_UINT32:
      return reflection.SetUInt32(&message, field, ParseNumber<uint32_t>(flag, text));
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return reflection.SetDouble(&message, field, ParseNumber<double>(flag, text));
    case FieldDescriptor::CPPTYPE_ENUM:
      return reflection.SetEnumValue(&message, field, ParseEnum(flag, text, *field));
    default:
      if (std::ranges::any_of(text, [](unsigned char c) { return std::isgraph(c) == 0; })) {
        Refuse(flag, text, "a name");
      }
      return reflection.SetString(&message, field, text);
  }
}

void SetMember(const OptionFlag& flag, const std::string& text, Message& message,
               const OneofDescriptor& oneof) {
  std::vector<std::string> names;
  names.reserve(oneof.field_count());
  for (int i = 0; i < oneof.field_count(); ++i) names.push_back(oneof.field(i)->name());
  message.GetReflection()->MutableMessage(&message, oneof.field(Choose(flag, text, names)));
}

// The options, their algorithm's and its detector's, if it has one. An unset choice is its first
// member.
struct Level {
  Message* message;
  std::string_view owner;
  std::string_view choice;
};

std::vector<Level> LevelsOf(v1::ExtractOptions& options) {
  std::vector<Level> levels = {{&options}};
  while (levels.back().message->GetDescriptor()->real_oneof_decl_count() > 0) {
    Message& message = *levels.back().message;
    const OneofDescriptor* oneof = message.GetDescriptor()->oneof_decl(0);
    const FieldDescriptor* member =
        message.GetReflection()->GetOneofFieldDescriptor(message, oneof);
    if (member == nullptr) member = oneof->field(0);
    levels.push_back(
        {message.GetReflection()->MutableMessage(&message, member), member->name(), oneof->name()});
  }
  return levels;
}

bool Suits(const OptionFlag& flag, const Level& level) {
  if (level.choice != kDetector) return flag.owner == level.owner;
  if (flag.owner != kDetector) return flag.owner == level.owner && !flag.option.describes;
  return level.message->GetDescriptor()->FindFieldByName(std::string(flag.option.name)) != nullptr;
}

// To the first level that has the flag.
void Apply(const std::string& name, const std::string& text, v1::ExtractOptions& options) {
  std::string choices;
  for (const Level& level : LevelsOf(options)) {
    for (const OptionFlag& flag : ExtractFlags()) {
      if (flag.name == name && Suits(flag, level)) return SetField(flag, text, *level.message);
    }
    if (!level.choice.empty()) choices += fmt::format(" --{} {}", level.choice, level.owner);
  }
  const bool has_other_name = name == "upright" && choices.find(kDetector) != std::string::npos;
  throw UsageError(fmt::format(
      "--{} does not apply to{}{}", name, choices,
      has_other_name ? "; for upright descriptors use --no-normalize-orientation" : ""));
}

}  // namespace

const std::vector<OptionFlag>& ExtractFlags() {
  static const std::vector<OptionFlag> kFlags = [] {
    std::vector<OptionFlag> flags;
    AddFlags(ExtractOptions(), "", flags);
    flags.push_back({kDetector, kDetectorOctaves, Dashed(kDetectorOctaves.flag), "N"});
    return flags;
  }();
  return kFlags;
}

std::vector<OptionFlag> MatchFlags(const v1::MatchOptions& defaults) {
  std::vector<OptionFlag> flags;
  AddFlags(convert::ReadOptions(defaults), "", flags);
  return flags;
}

std::vector<OptionFlag> VerifyFlags() {
  std::vector<OptionFlag> flags;
  AddFlags(VerifyOptions(), "", flags);
  return flags;
}

void SetField(const OptionFlag& flag, const std::string& text, Message& message) {
  const std::string name(flag.option.name);
  if (const OneofDescriptor* oneof = message.GetDescriptor()->FindOneofByName(name))
    return SetMember(flag, text, message, *oneof);
  SetValue(flag, text, message, message.GetDescriptor()->FindFieldByName(name));
}

v1::ExtractOptions BuildOptions(const FlagValues& values) {
  v1::ExtractOptions options;
  const auto is_choice = [](const auto& given) {
    return given.first == "algorithm" || given.first == kDetector;
  };
  std::vector<std::pair<std::string, std::string>> in_order(values.begin(), values.end());
  std::ranges::stable_partition(in_order, is_choice);
  for (const auto& [name, text] : in_order) {
    try {
      Apply(name, text, options);
    } catch (const UsageError& error) {
      if (name != "pairs") throw;
      throw UsageError(fmt::format(
          "{}; to match listed pairs of images, use fovea match-all DIR --pair-list FILE",
          error.what()));
    }
  }
  return options;
}

}  // namespace fovea::cli
