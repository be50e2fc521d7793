#include "fovea/cli/option_flags.h"

#include <fmt/format.h>
#include <google/protobuf/descriptor.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <fstream>
#include <sstream>
#include <vector>

#include "fovea/cli/usage_error.h"

namespace fovea::cli {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::OneofDescriptor;
using Scope = OptionFlag::Scope;

constexpr std::string_view kAll = "Every algorithm";
constexpr std::string_view kScales = "SIFT and SURF";
constexpr std::string_view kSift = "SIFT";
constexpr std::string_view kSurf = "SURF";
constexpr std::string_view kFreak = "FREAK";

// Flags apply in this order, so a choice comes before the options of what it chooses.
constexpr auto kFlags = std::to_array<OptionFlag>({
    {"algorithm", "algorithm", "NAME", kAll, "sift (the default), surf or freak"},
    {"preset", "preset", "NAME", kAll,
     "opencv, colmap, lightglue, opensfm or accurate; flags override it"},
    {"max-features", "max_features", "N", kAll, "Keep at most N (default 0: all)"},
    {"selection", "selection", "NAME", kAll,
     "Which to keep: strongest, largest, response-size or even"},
    {"min-features", "min_features", "N", kAll,
     "Lower the threshold until N are found (default 0: never)"},
    {"one-per-pixel", "one_per_pixel", "", kAll, "Keep only the strongest keypoint of each pixel"},
    {"max-size", "max_size", "PIXELS", kAll, "Shrink to this longer side first (default 0: never)"},
    {"detect-only", "detect_only", "", kAll, "Compute no descriptors"},
    {"opencv-conventions", "opencv_conventions", "", kAll,
     "Keep OpenCV's 0.25 px SIFT bias and signed FREAK angles"},
    {"stored-pixels", "stored_pixels", "", kAll, "Ignore EXIF orientation"},
    {"stretch-contrast", "stretch_contrast", "", kAll, "Stretch grey levels over the full range"},
    {"octaves", "octaves", "N", kAll, "Octaves (default: SIFT all that fit, SURF 4, FREAK 4)"},

    {"detector", "detector", "NAME", kFreak, "fast (the default), sift or surf, with its flags"},
    {"detector-octaves", "octaves", "N", kFreak, "Octaves of the sift or surf detector",
     Scope::kDetector},
    {"fast-threshold", "threshold", "N", kFreak, "Least contrast of a corner (default 20)"},
    {"fast-levels", "levels", "N", kFreak, "Levels of the fast detector's pyramid (default 8)"},
    {"pattern-scale", "pattern_scale", "X", kFreak, "The pattern's size in pixels (default 22)"},
    {"normalize-orientation", "normalize_orientation", "", kFreak,
     "Turn the pattern with the keypoint (default on)"},
    {"normalize-scale", "normalize_scale", "", kFreak,
     "Scale the pattern with the keypoint (default on)"},
    {"pairs", "pairs", "FILE", kFreak, "A text file of 512 pair numbers (default: the trained)"},

    {"layers", "layers", "N", kScales, "Layers an octave (default 3)"},
    {"upright", "upright", "", kScales, "Compute no orientations"},

    {"contrast-threshold", "contrast_threshold", "X", kSift, "Least contrast (default 0.04)"},
    {"edge-threshold", "edge_threshold", "X", kSift, "Greatest ratio of curvatures (default 10)"},
    {"sigma", "sigma", "X", kSift, "Blur of an octave's first level (default 1.6)"},
    {"upsample", "upsample", "", kSift, "Double the image's size first (default on)"},
    {"max-orientations", "max_orientations", "N", kSift,
     "Most keypoints at one point (default 0: all)"},
    {"orientation-method", "orientation_method", "NAME", kSift, "opencv (the default) or lowe"},
    {"root", "root", "", kSift, "RootSIFT descriptors", Scope::kAlgorithm},
    {"descriptor-type", "descriptor_type", "NAME", kSift, "uint8 (the default) or float32",
     Scope::kAlgorithm},
    {"dsp", "dsp", "", kSift, "Pool each descriptor over several window sizes", Scope::kAlgorithm},
    {"dsp-scales", "dsp_scales", "N", kSift, "Sizes that --dsp pools (default 10)",
     Scope::kAlgorithm},
    {"dsp-min-scale", "dsp_min_scale", "X", kSift, "The least of them (default 0.167)",
     Scope::kAlgorithm},
    {"dsp-max-scale", "dsp_max_scale", "X", kSift, "The greatest of them (default 3)",
     Scope::kAlgorithm},
    {"affine", "affine", "", kSift, "Adapt each keypoint's shape to the slant of the surface",
     Scope::kAlgorithm},

    {"hessian-threshold", "hessian_threshold", "X", kSurf, "Least response (default 100)"},
    {"extended", "extended", "", kSurf, "128 floats in place of 64", Scope::kAlgorithm},
});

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

void SetField(const OptionFlag& flag, const std::string& text, Message& message,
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

// The options, their algorithm's and, for FREAK, its detector's. An unset choice is its first
// member.
struct Levels {
  std::vector<Message*> messages;
  std::vector<std::string> choices;
};

Levels LevelsOf(v1::ExtractOptions& options) {
  Levels levels = {{&options}};
  while (levels.messages.back()->GetDescriptor()->real_oneof_decl_count() > 0) {
    Message& message = *levels.messages.back();
    const OneofDescriptor* oneof = message.GetDescriptor()->oneof_decl(0);
    const FieldDescriptor* member =
        message.GetReflection()->GetOneofFieldDescriptor(message, oneof);
    if (member == nullptr) member = oneof->field(0);
    levels.messages.push_back(message.GetReflection()->MutableMessage(&message, member));
    levels.choices.push_back(fmt::format("--{} {}", oneof->name(), member->name()));
  }
  return levels;
}

void Apply(const OptionFlag& flag, const std::string& text, v1::ExtractOptions& options) {
  constexpr size_t kDetectorLevel = 2;
  const Levels levels = LevelsOf(options);
  const std::string name(flag.field);
  for (size_t level = 0; level < levels.messages.size(); ++level) {
    if (flag.scope == (level == kDetectorLevel ? Scope::kAlgorithm : Scope::kDetector)) continue;
    Message& message = *levels.messages[level];
    if (const FieldDescriptor* field = message.GetDescriptor()->FindFieldByName(name)) {
      return SetField(flag, text, message, field);
    }
    if (const OneofDescriptor* oneof = message.GetDescriptor()->FindOneofByName(name)) {
      return SetMember(flag, text, message, *oneof);
    }
  }
  throw UsageError(fmt::format(
      "--{} does not apply to {}{}", flag.name, fmt::join(levels.choices, " "),
      flag.name == "upright" ? "; for upright descriptors use --no-normalize-orientation" : ""));
}

}  // namespace

std::span<const OptionFlag> OptionFlags() { return kFlags; }

v1::ExtractOptions BuildOptions(const FlagValues& values) {
  v1::ExtractOptions options;
  for (const OptionFlag& flag : kFlags) {
    const auto given = values.find(flag.name);
    if (given == values.end()) continue;
    try {
      Apply(flag, given->second, options);
    } catch (const UsageError& error) {
      if (flag.name != "pairs") throw;
      throw UsageError(fmt::format(
          "{}; to match listed pairs of images, use fovea match-all DIR --pair-list FILE",
          error.what()));
    }
  }
  return options;
}

}  // namespace fovea::cli
