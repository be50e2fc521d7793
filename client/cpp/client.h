#pragma once

#include <memory>
#include <string>

#include "fovea/client/batch.h"
#include "fovea/client/request.h"
#include "fovea/client/settings.h"
#include "fovea/core/error.h"
#include "fovea/v1/service.pb.h"

namespace fovea::client {

// Connections to fovea servers. Any thread may call it, and copies share the connections. Failures
// throw fovea::Error. A request that is too large for one message is sent in chunks.
class Client {
 public:
  // `address` is HOST:PORT or unix:PATH, or several with commas; a HOST may have several addresses.
  // Work is spread over all. Reads the files in `settings` now, and connects at the first call.
  explicit Client(const std::string& address, const Settings& settings = {});

  Result Extract(Request request) const;

  // Streams every request that `source` gives. The Batch may outlive this Client.
  Batch ExtractMany(RequestSource source, const BatchLimits& limits = {}) const;

  v1::GetCapabilitiesResponse GetCapabilities() const;

 private:
  std::shared_ptr<internal::Connection> connection_;
};

}  // namespace fovea::client
