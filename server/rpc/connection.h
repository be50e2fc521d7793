#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>

#include "fovea/net/socket.h"
#include "fovea/pool/caller.h"

namespace fovea::server {

// A connection's traffic so far, over all of its calls.
struct Traffic {
  TcpCounters tcp;
  uint64_t queued_bytes = 0;
  // Received, but in no message that a call has read. No message in transit has come further.
  uint64_t unread_bytes = 0;
  uint64_t messages_written = 0;
  size_t calls = 0;
};

// What moves on a connection. gRPC shows only whole messages, so the rest is worked out from the
// socket's counters. Any thread may call it.
class Connection {
 public:
  explicit Connection(int fd) : socket_(fd) {}

  const BorrowedSocket& socket() const { return socket_; }

  void CallStarted();
  void CallEnded();
  void MessageRead(size_t bytes);
  void MessageWritten(size_t bytes);

  Traffic traffic() const;
  // For this long no message has been completed, but one has been arriving.
  bool Receiving(pool::Seconds span) const;
  // Whether the peer has shown any sign of life since this was last asked.
  bool Responded();
  // Shuts the socket down once its calls have sent their statuses.
  void CloseAfterCalls();

 private:
  const BorrowedSocket socket_;
  mutable std::mutex mutex_;
  size_t calls_ = 0;
  bool closing_ = false;
  uint64_t read_bytes_ = 0;  // With an allowance for what HTTP/2 and TLS add.
  uint64_t messages_written_ = 0;
  pool::Clock::time_point last_read_;
  uint64_t last_sign_ = 0;
};

}  // namespace fovea::server
