#pragma once

#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "fovea/telemetry/metrics.h"

namespace httplib {
class Server;
}

namespace fovea::server {

// Serves /metrics, /livez and /readyz over plain HTTP, since orchestrators' probes bring no
// credentials. `ready` is called on any thread.
class HttpEndpoint {
 public:
  // Port 0 takes a free one. Throws Error(kUnavailable) if it cannot listen.
  HttpEndpoint(const std::string& host, int port, const Metrics& metrics,
               std::function<bool()> ready);
  HttpEndpoint(const HttpEndpoint&) = delete;
  HttpEndpoint& operator=(const HttpEndpoint&) = delete;
  ~HttpEndpoint();

  int port() const { return port_; }

 private:
  std::unique_ptr<httplib::Server> server_;
  int port_;
  std::thread thread_;
};

}  // namespace fovea::server
