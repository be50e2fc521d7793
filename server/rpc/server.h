#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "fovea/pipeline/stages.h"
#include "fovea/rpc/settings.h"
#include "fovea/telemetry/metrics.h"

namespace fovea::server {

// fovea.v1.FeatureService with health checking and reflection. One thread at a time may call it.
class RpcServer {
 public:
  // Takes calls from now on, with health at NOT_SERVING. Throws an Error if the address or the
  // credentials cannot be used.
  RpcServer(const RpcSettings& settings, Stages& stages, Metrics& metrics);
  RpcServer(const RpcServer&) = delete;
  RpcServer& operator=(const RpcServer&) = delete;
  // Cancels the calls that are still open.
  ~RpcServer();

  const std::string& address() const;
  size_t open_calls() const;

  void SetServing(bool serving);

  // Refuses new calls, and ends each batch once the images that it has taken are answered.
  void Drain();

  // Takes no more connections, and removes the socket file.
  void StopListening();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace fovea::server
