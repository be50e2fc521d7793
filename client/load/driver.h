#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "fovea/client/internal/endpoints.h"
#include "fovea/client/settings.h"
#include "fovea/load/link.h"
#include "fovea/load/measurement.h"
#include "fovea/load/recorder.h"

namespace fovea::load {

struct DriverSettings {
  std::vector<client::internal::Endpoint> servers;
  client::Settings access;   // Only TLS and the token apply.
  unsigned connections = 1;  // In all, dealt to the servers in turn.
  Method method = Method::kSingle;
  Seconds timeout{60};              // For each image, from when it is due.
  std::optional<pid_t> server_pid;  // A server on this machine, whose CPU time to measure.
};

// Puts load on servers, over connections that it keeps from one run to the next.
class Driver {
 public:
  // Called a few times a second with the figures so far. Returning false ends the run at once.
  using Observer = std::function<bool(const Measurement&)>;

  // Images are sent in turn, again and again.
  Driver(DriverSettings settings, std::vector<Payload> payloads);

  // Starts and ends with nothing in flight, so every image is counted, and its whole time too.
  Measurement Run(const Plan& plan, const Observer& observe);

  Failures changed_features() const { return recorder_.changed_features(); }

 private:
  const DriverSettings settings_;
  const std::vector<Payload> payloads_;
  LinkSettings link_settings_;
  std::vector<std::shared_ptr<grpc::Channel>> channels_;
  Recorder recorder_;
};

}  // namespace fovea::load
