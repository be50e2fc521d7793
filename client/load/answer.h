// Reads responses where gRPC put them. Parsing them into messages would copy every array.
#pragma once

#include <google/protobuf/io/coded_stream.h>

#include <cstdint>
#include <optional>
#include <string>

#include "fovea/load/payload.h"
#include "fovea/v1/service.pb.h"

namespace fovea::load {

// All that the tester keeps of one image's responses.
struct Answer {
  std::string id;  // Empty for a single call.
  std::optional<v1::Error> error;
  v1::ResultHeader header;
  uint64_t digest = 0;  // Of every array, in the chunks that they came in.
  uint64_t bytes = 0;
};

// Joins the responses of one call into answers.
class AnswerReader {
 public:
  explicit AnswerReader(Method method) : method_(method) {}

  // Returns the answer that this response completes, if any. Throws Error(kInternal) if responses
  // are malformed or do not fit together.
  std::optional<Answer> Add(google::protobuf::io::ZeroCopyInputStream& response);

 private:
  void ReadChunk(google::protobuf::io::CodedInputStream& input);

  Method method_;
  std::optional<Answer> open_;
  uint64_t rows_ = 0;
};

}  // namespace fovea::load
