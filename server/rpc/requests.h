// From request messages to a session's input.
#pragma once

#include <grpcpp/support/byte_buffer.h>

#include <cstdint>

#include "fovea/pipeline/session.h"

namespace fovea::server {

// Each gives the session a message, of Extract or of ExtractBatch. What is wrong with one image
// becomes that image's outcome; each throws an Error only for bytes that are not such a message.
void FeedExtract(grpc::ByteBuffer& bytes, uint64_t max_message_bytes, Session& session);
void FeedBatch(grpc::ByteBuffer& bytes, uint64_t max_message_bytes, Session& session);

}  // namespace fovea::server
