#pragma once

#include <google/protobuf/message.h>
#include <google/protobuf/util/json_util.h>

#include <string>

#include "fovea/core/error.h"

namespace fovea::files {

// Protobuf's JSON, with the fields' own names, as in the metadata of our files.
inline std::string ToJson(const google::protobuf::Message& message) {
  google::protobuf::util::JsonPrintOptions style;
  style.preserve_proto_field_names = true;
  std::string text;
  if (google::protobuf::util::MessageToJsonString(message, &text, style).ok()) return text;
  throw Error(Reason::kInternal, "the result's header cannot be written as JSON");
}

}  // namespace fovea::files
