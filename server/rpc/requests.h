// From request messages to a session's input.
#pragma once

#include <grpcpp/support/byte_buffer.h>

#include <cstddef>
#include <cstdint>
#include <span>

#include "fovea/pipeline/extract_session.h"
#include "fovea/pipeline/match_session.h"

namespace fovea::server {

// Each gives the session a message of its call. What is wrong with one image, set or pair becomes
// an outcome; each throws an Error only for bytes that are not such a message.
void FeedExtract(grpc::ByteBuffer& bytes, std::span<const std::byte> shared_pixels,
                 uint64_t max_message_bytes, ExtractSession& session);
void FeedBatch(grpc::ByteBuffer& bytes, uint64_t max_message_bytes, ExtractSession& session);
void FeedMatch(grpc::ByteBuffer& bytes, uint64_t max_message_bytes, MatchSession& session);

}  // namespace fovea::server
