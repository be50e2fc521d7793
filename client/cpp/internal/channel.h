#pragma once

#include <memory>

#include "fovea/client/internal/credentials.h"
#include "fovea/client/internal/endpoints.h"
#include "fovea/client/settings.h"

namespace grpc {
class Channel;
}  // namespace grpc

namespace fovea::client::internal {

// A channel with a connection of its own, on which gRPC never repeats a call.
std::shared_ptr<grpc::Channel> OpenChannel(const Endpoint& endpoint, const Settings& settings,
                                           const Credentials& credentials);

}  // namespace fovea::client::internal
