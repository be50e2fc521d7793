#include "fovea/rpc/connection.h"

#include <algorithm>
#include <utility>

namespace fovea::server {
namespace {

// What a caller sends besides its messages. These err on the high side, or the framing of busy
// calls would add up and pass for a message in transit.
constexpr uint64_t kHeaderBytes = 1024;
constexpr uint64_t FramingBytes(size_t message_bytes) { return 16 + message_bytes / 256; }
constexpr uint64_t WindowUpdateBytes(size_t message_bytes) { return message_bytes / 1024; }

}  // namespace

void Connection::CallStarted() {
  const std::lock_guard lock(mutex_);
  const uint64_t received = socket_.counters().received_bytes;
  // Between calls, whatever is unread belonged to calls that ended early.
  read_bytes_ = calls_++ == 0 ? received : std::min(read_bytes_ + kHeaderBytes, received);
}

void Connection::CallEnded() {
  const std::lock_guard lock(mutex_);
  if (--calls_ == 0 && closing_) socket_.Shutdown();
}

void Connection::MessageRead(size_t bytes) {
  const std::lock_guard lock(mutex_);
  read_bytes_ =
      std::min(read_bytes_ + bytes + FramingBytes(bytes), socket_.counters().received_bytes);
  last_read_ = pool::Clock::now();
}

void Connection::MessageWritten(size_t bytes) {
  const std::lock_guard lock(mutex_);
  read_bytes_ += WindowUpdateBytes(bytes);
  ++messages_written_;
}

Traffic Connection::traffic() const {
  const std::lock_guard lock(mutex_);
  const TcpCounters tcp = socket_.counters();
  return {.tcp = tcp,
          .queued_bytes = socket_.queued_bytes(),
          .unread_bytes = tcp.received_bytes - std::min(read_bytes_, tcp.received_bytes),
          .messages_written = messages_written_,
          .calls = calls_};
}

bool Connection::Receiving(pool::Seconds span) const {
  const std::lock_guard lock(mutex_);
  if (calls_ == 0 || pool::Clock::now() - last_read_ < span) return false;
  const TcpCounters tcp = socket_.counters();
  return tcp.since_received < span && tcp.received_bytes > read_bytes_ + kHeaderBytes;
}

bool Connection::Responded() {
  const std::lock_guard lock(mutex_);
  const TcpCounters tcp = socket_.counters();
  // Without counters, as on a Unix socket, the sign is that the peer takes what is queued for it.
  const uint64_t sign =
      tcp.received_bytes != 0 ? tcp.received_bytes + tcp.delivered_bytes : socket_.queued_bytes();
  return std::exchange(last_sign_, sign) != sign || sign == 0;
}

void Connection::CloseAfterCalls() {
  const std::lock_guard lock(mutex_);
  closing_ = true;
  if (calls_ == 0) socket_.Shutdown();
}

}  // namespace fovea::server
