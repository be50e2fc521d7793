// The flags that stand for the fields of options.proto. A new field needs one line in the table.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>

#include "fovea/v1/options.pb.h"

namespace fovea::cli {

struct OptionFlag {
  enum class Scope {
    kAny,        // The first that has the field: ExtractOptions, the algorithm, FREAK's detector.
    kAlgorithm,  // Never FREAK's detector.
    kDetector,   // Only FREAK's detector.
  };

  std::string_view name;   // Without the dashes.
  std::string_view field;  // For a oneof, the value names its member.
  std::string_view
      value;  // What help calls the value; empty for a switch, which also has --no-NAME.
  std::string_view group;
  std::string_view help;
  Scope scope = Scope::kAny;
};

std::span<const OptionFlag> OptionFlags();

// Each flag that was given, by name, with its text; a switch has "true" or "false".
using FlagValues = std::map<std::string, std::string, std::less<>>;

// Throws UsageError for a malformed value, or a flag that does not apply to the chosen algorithm.
// Ranges are the server's to check.
v1::ExtractOptions BuildOptions(const FlagValues& values);

}  // namespace fovea::cli
