// From outcomes to response messages.
#pragma once

#include <google/protobuf/message_lite.h>
#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/status.h>

#include <cstddef>
#include <string>

#include "fovea/pipeline/outcome.h"

namespace google::protobuf {
class Duration;
}  // namespace google::protobuf

namespace fovea::v1 {
class Error;
}  // namespace fovea::v1

namespace fovea::server {

// A chunk's arrays: 1 MiB, less room for the id and the framing.
constexpr size_t kChunkBytes = (size_t{1} << 20) - (size_t{8} << 10);

grpc::StatusCode CodeOf(Reason reason);

// Such as "INVALID_ARGUMENT" and "ERROR_REASON_INVALID_MASK".
std::string NameOf(grpc::StatusCode code);
const std::string& NameOf(Reason reason);

// Whether the same request may succeed later.
bool IsTransient(Reason reason);

// The text as a status or a string field can carry it, even if a decoder quoted a broken file.
std::string Presentable(std::string text);

void WriteDuration(Seconds seconds, google::protobuf::Duration& message);
// `retry_delay` is added if the outcome's error is transient, and the request is not to blame.
void WriteError(const Outcome& outcome, Seconds retry_delay, v1::Error& message);
grpc::ByteBuffer Serialize(const google::protobuf::MessageLite& message);

// The messages that answer one image. Packed arrays are not copied: gRPC is lent the memory that
// the device wrote.
class Response {
 public:
  enum class Envelope { kExtract, kBatch };

  // Only a batch can carry an error, to which `retry_delay` is added if it is transient.
  Response(Outcome outcome, Envelope envelope, Seconds retry_delay);

  const Outcome& outcome() const { return outcome_; }
  bool finished() const { return opened_ && next_row_ == outcome_.image.features.size(); }
  grpc::ByteBuffer NextMessage();

 private:
  grpc::ByteBuffer Opening() const;
  grpc::ByteBuffer PackedChunk();
  grpc::ByteBuffer ReadableChunk();
  size_t RowsThatFit(size_t row_bytes) const;

  Outcome outcome_;
  Envelope envelope_;
  Seconds retry_delay_;
  bool opened_ = false;
  size_t next_row_ = 0;
};

}  // namespace fovea::server
