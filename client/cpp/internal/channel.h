#pragma once

#include <memory>

#include "fovea/client/internal/credentials.h"
#include "fovea/client/internal/endpoints.h"
#include "fovea/client/settings.h"

namespace grpc {
class Channel;
}  // namespace grpc

namespace fovea::client::internal {

// How long a ping may take before the connection counts as broken. On a slow link it waits behind
// all the data that is on its way.
enum class PingTimeout { kShort, kLong };

// A channel with a connection of its own, on which gRPC never repeats a call.
std::shared_ptr<grpc::Channel> OpenChannel(const Endpoint& endpoint, const Settings& settings,
                                           const Credentials& credentials,
                                           PingTimeout ping_timeout);

}  // namespace fovea::client::internal
