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

// One call that is a stream each way. One thread may write while another reads, and any may cancel.
template <typename Request, typename Response>
class Stream {
 public:
  virtual ~Stream() = default;

  // Each returns false once the stream has ended.
  virtual bool Write(const Request& message) = 0;
  // As Write, but the message may wait for the next one that is not buffered.
  virtual bool WriteBuffered(const Request& message) = 0;
  virtual bool Read(Response& message) = 0;

  virtual void CloseWrites() = 0;
  virtual void Cancel() = 0;
  // After the last read and write: throws unless the stream ended well.
  virtual void Finish() = 0;
};

using BatchStream = Stream<v1::ExtractBatchRequest, v1::ExtractBatchResponse>;
using MatchStream = Stream<v1::MatchRequest, v1::MatchResponse>;

// Any thread may call it. Failures that are worth a retry throw TransientError, and others Error.
class Peer {
 public:
  Peer(const Endpoint& endpoint, const Settings& settings, const Credentials& credentials);
  ~Peer();

  const Settings& settings() const;
  const std::string& address() const;
  bool WasLatelyUnavailable() const;

  // Its failure is never a loss, so it can show that the server is alive before a request is sent.
  v1::GetCapabilitiesResponse GetCapabilities(const Call& call);
  // Asks the server once, and again after the connection was lost.
  v1::Limits Limits(const Call& call);
  Result Extract(const v1::ExtractRequest& request, const Call& call);
  std::unique_ptr<BatchStream> OpenBatch(const Call& call);
  std::unique_ptr<MatchStream> OpenMatch(const Call& call);

 private:
  class Link;
  class Attempt;
  template <typename Request, typename Response>
  class GrpcStream;

  std::unique_ptr<Link> link_;
};

}  // namespace fovea::client::internal
