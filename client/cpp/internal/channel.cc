#include "fovea/client/internal/channel.h"

#include <fmt/core.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include "fovea/core/version.h"

namespace fovea::client::internal {
namespace {

constexpr int kConnectTimeoutMs = 10'000;
constexpr int kLongestReconnectWaitMs = 1000;
// Pings find a server that has vanished without closing its connection.
constexpr int kPingIntervalMs = 60'000;
constexpr int kShortPingTimeoutMs = 20'000;
constexpr int kLongPingTimeoutMs = 1'800'000;

}  // namespace

std::shared_ptr<grpc::Channel> OpenChannel(const Endpoint& endpoint, const Settings& settings,
                                           const Credentials& credentials,
                                           PingTimeout ping_timeout) {
  grpc::ChannelArguments arguments;
  arguments.SetUserAgentPrefix(fmt::format("fovea/{}", Version()));
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);  // gRPC's own stop at 256 KiB.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, kConnectTimeoutMs);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, kLongestReconnectWaitMs);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kPingIntervalMs);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS,
                   ping_timeout == PingTimeout::kShort ? kShortPingTimeoutMs : kLongPingTimeoutMs);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // no_proxy could not match the name any more.
  if (!endpoint.name.empty()) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  if (settings.tls && !settings.tls->server_name.empty()) {
    arguments.SetSslTargetNameOverride(settings.tls->server_name);
  } else if (!endpoint.name.empty()) {
    arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, endpoint.name);
    if (settings.tls) arguments.SetSslTargetNameOverride(endpoint.name);
  }
  const auto security =
      settings.tls
          ? grpc::SslCredentials({credentials.ca, credentials.key, credentials.certificate})
          : grpc::InsecureChannelCredentials();
  return grpc::CreateCustomChannel(endpoint.address, security, arguments);
}

}  // namespace fovea::client::internal
