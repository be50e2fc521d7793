#pragma once

#include <functional>
#include <memory>
#include <string>

#include "fovea/telemetry/metrics.h"

namespace fovea::server {

// Serves /metrics, /livez and /readyz over plain HTTP, since orchestrators' probes bring no
// credentials. One thread serves all connections and waits for none. It calls `ready`.
class HttpEndpoint {
 public:
  // Port 0 takes a free one. Throws Error(kUnavailable) if it cannot listen.
  HttpEndpoint(const std::string& host, int port, const Metrics& metrics,
               std::function<bool()> ready);
  HttpEndpoint(const HttpEndpoint&) = delete;
  HttpEndpoint& operator=(const HttpEndpoint&) = delete;
  ~HttpEndpoint();

  int port() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace fovea::server
