#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "fovea/net/unique_fd.h"

namespace fovea::server {

struct HostPort {
  std::string host;  // An IPv6 address has no brackets here.
  int port = 0;

  // Reads HOST:PORT or [IPV6]:PORT. Throws Error(kInvalidOption).
  static HostPort Parse(const std::string& address);
  std::string ToString() const;
};

// gRPC's name for the peer of a TCP connection, such as ipv4:10.0.0.7:41822; otherwise empty.
std::string TcpPeerName(int fd);

// Accepts connections on a thread of its own. gRPC's listener cannot limit their number, and takes
// over a Unix socket that another server is using.
class Listener {
 public:
  using Accept = std::function<void(UniqueFd connection)>;

  // Listens on HOST:PORT or unix:PATH, or throws an Error that says why it cannot.
  explicit Listener(const std::string& address);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  // With the port that was taken, if 0 was asked for.
  const std::string& address() const { return address_; }
  // Only this machine can connect.
  bool local() const { return local_; }

  // Its thread calls `accept` for each connection, and `tick` after each `interval`.
  void Start(Accept accept, std::chrono::milliseconds interval, std::function<void()> tick);

  // Closes the listening sockets and removes the socket file. Connections stay open.
  void Stop();

 private:
  void ListenOnPath(const std::string& path);
  void ListenOnPort(HostPort where);
  void AcceptFrom(int socket);

  std::string address_;
  std::string socket_path_;
  bool local_ = true;
  std::vector<UniqueFd> sockets_;
  UniqueFd stop_;
  Accept accept_;
  std::thread thread_;
};

}  // namespace fovea::server
