#include "fovea/load/payload.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "fovea/client/internal/wire.h"
#include "fovea/core/error.h"

namespace fovea::load {

Payload MakePayload(std::string name, client::Request request, Method method,
                    size_t max_message_bytes) {
  Payload payload = {.name = std::move(name)};
  const auto add = [&](const google::protobuf::MessageLite& message) {
    payload.bytes += payload.messages.emplace_back(message.SerializeAsString()).size();
    return true;
  };
  v1::ExtractBatchRequest whole;
  *whole.mutable_request() = client::internal::ToMessage(std::move(request));
  if (method == Method::kBatch) {
    constexpr size_t kIdBytes = 24;
    client::internal::WriteInChunks(whole, std::max(max_message_bytes, kIdBytes) - kIdBytes, add);
    return payload;
  }
  add(whole.request());
  if (payload.bytes > max_message_bytes) {
    throw Error(Reason::kLimitExceeded,
                fmt::format("its request has {} bytes, and the server accepts {} in a single call; "
                            "--batch sends it in chunks",
                            payload.bytes, max_message_bytes));
  }
  return payload;
}

}  // namespace fovea::load
