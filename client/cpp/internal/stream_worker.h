#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <stop_token>
#include <thread>

#include "fovea/client/internal/batch_tracker.h"
#include "fovea/client/internal/peer.h"

namespace fovea::client::internal {

// Takes its share of a batch to one server, on one stream after another. One thread writes to the
// stream; another reads the answers, and opens a new stream when that one ends. Stop the tracker
// before destroying it.
class StreamWorker {
 public:
  struct Role {
    BatchTracker::StreamId id;
    bool speaks_for_server = true;  // Of several workers, one reports that it cannot connect.
    bool renews_streams = false;    // So that a load balancer gets to choose again.
  };

  // Told when the worker has run out of retries, and of each failure after that. Unless it throws,
  // the worker keeps looking whether its server is back.
  using GaveUp = std::function<void(const Error& cause, bool is_news)>;

  StreamWorker(std::shared_ptr<Peer> peer, Role role, BatchTracker& tracker, const Call& call,
               GaveUp gave_up);

  bool has_given_up() const { return has_given_up_; }
  bool has_ended() const { return has_ended_; }
  // A server that its name no longer lists is used until it fails, since the lookup may be at
  // fault.
  void set_listed(bool listed) { listed_ = listed; }

 private:
  void Run();
  // `transient` is the error again if it is worth retries, and otherwise null.
  void Recover(const Error& error, const TransientError* transient);
  void RunStream();
  // Returns whether it closed the stream to have it renewed.
  bool Send(BatchStream& stream, size_t max_message_bytes, Clock::time_point checked,
            const std::stop_token& stream_over);
  void Receive(BatchStream& stream);
  void Refuse(size_t index, const v1::Error& error);
  RetrySettings ReportingRetries();

  const std::shared_ptr<Peer> peer_;
  const Role role_;
  BatchTracker& tracker_;
  const Call call_;
  const GaveUp gave_up_;
  Retrier retrier_;
  bool lost_images_ = false;  // With the last stream that broke.
  std::atomic<bool> listed_ = true;
  std::atomic<bool> has_given_up_ = false;
  std::atomic<bool> has_ended_ = false;
  std::jthread thread_;
};

}  // namespace fovea::client::internal
