// The flags that stand for options. They follow from each struct's ForEach (core/option.h).
#pragma once

#include <google/protobuf/message.h>

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "fovea/core/option.h"
#include "fovea/v1/match.pb.h"
#include "fovea/v1/options.pb.h"

namespace fovea::cli {

// One option of one struct. Several structs may have a flag of the same name.
struct OptionFlag {
  std::string_view owner;  // The struct's kName, if it has one.
  Option option;
  std::string name;     // Without the dashes.
  std::string value;    // What help calls the value; empty for a switch, which also has --no-NAME.
  std::string details;  // Its range and its default.

  std::string help() const { return std::string(option.help) + details; }
};

const std::vector<OptionFlag>& ExtractFlags();
std::vector<OptionFlag> MatchFlags(const v1::MatchOptions& defaults);
std::vector<OptionFlag> VerifyFlags();

// A switch's text is "true" or "false". Throws UsageError for a malformed value.
void SetField(const OptionFlag& flag, const std::string& text, google::protobuf::Message& message);

// Each flag that was given, by name, with its text.
using FlagValues = std::map<std::string, std::string, std::less<>>;

// Throws UsageError for a malformed value, or a flag that does not apply to the chosen algorithm.
// Ranges are the server's to check.
v1::ExtractOptions BuildOptions(const FlagValues& values);

}  // namespace fovea::cli
