#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>

namespace fovea::server {

// What the kernel has counted on a connection. All are zero but for TCP.
struct TcpCounters {
  uint64_t received_bytes = 0;
  uint64_t delivered_bytes = 0;  // The peer has acknowledged them.
  uint64_t unsent_bytes = 0;     // They wait for room on the link.
  std::chrono::milliseconds since_received{0};
};

// A connected socket that a library owns, and may close at any moment without saying so. Any thread
// may call it.
class BorrowedSocket {
 public:
  explicit BorrowedSocket(int fd);

  bool open() const;
  TcpCounters counters() const;
  // Written, but not yet acknowledged, or on a Unix socket not yet read.
  uint64_t queued_bytes() const;

  // Ends the connection after what is queued. Its owner sees that as the peer's doing.
  void Shutdown() const;

 private:
  int fd_;
  bool is_tcp_;
  ino_t inode_;  // Once the socket is closed, its number names another inode or none.
};

}  // namespace fovea::server
