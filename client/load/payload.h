#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "fovea/client/request.h"

namespace fovea::load {

// An Extract call for each image, or an ExtractBatch stream on each connection.
enum class Method { kSingle, kBatch };

// One image's request, serialised once and lent to gRPC for every call.
struct Payload {
  std::string name;
  // One ExtractRequest; or ExtractBatchRequests without their id, several for a chunked upload.
  std::vector<std::string> messages;
  size_t bytes = 0;
};

// Throws Error(kLimitExceeded) if `method` cannot carry a request of this size.
Payload MakePayload(std::string name, client::Request request, Method method,
                    size_t max_message_bytes);

}  // namespace fovea::load
