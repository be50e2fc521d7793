// Single attempts at each call of one server.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "fovea/client/internal/credentials.h"
#include "fovea/client/internal/endpoints.h"
#include "fovea/client/internal/retry.h"
#include "fovea/client/request.h"
#include "fovea/client/settings.h"
#include "fovea/v1/service.pb.h"

namespace fovea::client::internal {

// One ExtractBatch call. One thread may write while another reads, and any may cancel.
class BatchStream {
 public:
  virtual ~BatchStream() = default;

  // Each returns false once the stream has ended.
  virtual bool Write(const v1::ExtractBatchRequest& message) = 0;
  virtual bool Read(v1::ExtractBatchResponse& message) = 0;

  virtual void CloseWrites() = 0;
  virtual void Cancel() = 0;
  // After the last read and write: throws unless the stream ended well.
  virtual void Finish() = 0;
};

// Any thread may call it. Failures that are worth a retry throw TransientError, and others Error.
class Peer {
 public:
  Peer(const Endpoint& endpoint, const Settings& settings, const Credentials& credentials);
  ~Peer();

  const Settings& settings() const;
  const std::string& address() const;
  bool WasLatelyUnavailable() const;

  v1::GetCapabilitiesResponse GetCapabilities(const Call& call);
  // Asks the server once, and again after the connection was lost.
  size_t MaxMessageBytes(const Call& call);
  Result Extract(const v1::ExtractRequest& request, const Call& call);
  std::unique_ptr<BatchStream> OpenBatch(const Call& call);

 private:
  class Link;
  class Attempt;
  class Stream;

  std::unique_ptr<Link> link_;
};

}  // namespace fovea::client::internal
