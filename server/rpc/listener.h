#pragma once

#include <sys/types.h>

#include <cstddef>
#include <functional>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include "fovea/rpc/descriptor.h"

namespace fovea::server {

struct HostPort {
  std::string host;  // An IPv6 address has no brackets here.
  int port = 0;

  // Reads HOST:PORT or [IPV6]:PORT. Throws Error(kInvalidOption).
  static HostPort Parse(const std::string& address);
  std::string ToString() const;
};

// Accepts connections on a thread of its own. gRPC's listener cannot limit their number, and takes
// over a Unix socket that another server is using.
class Listener {
 public:
  // Takes a connection, which it must close in the end.
  using Accept = std::function<void(int fd)>;

  // Listens on HOST:PORT or unix:PATH, or throws an Error that says why it cannot.
  explicit Listener(const std::string& address);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  // With the port that was taken, if 0 was asked for.
  const std::string& address() const { return address_; }
  // Only this machine can connect.
  bool local() const { return local_; }

  // A connection beyond `max_connections` is closed at once, and `refused` is told.
  void Start(size_t max_connections, Accept accept, std::function<void()> refused);

  // Closes the listening sockets and removes the socket file. Connections stay open.
  void Stop();

  // After Stop, tells each peer that nothing more will come, once it has received what was sent or
  // a second has passed. The connections are still their owner's to close.
  void HangUp();

 private:
  void ListenOnPath(const std::string& path);
  void ListenOnPort(HostPort where);
  void AcceptFrom(int socket);
  bool HasRoom();

  std::string address_;
  std::string socket_path_;
  bool local_ = true;
  std::vector<Descriptor> sockets_;
  Descriptor stop_;
  size_t max_connections_ = 0;
  Accept accept_;
  std::function<void()> refused_;
  std::unordered_map<int, ino_t> connections_;
  std::thread thread_;
};

}  // namespace fovea::server
