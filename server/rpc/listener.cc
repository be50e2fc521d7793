#include "fovea/rpc/listener.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <chrono>
#include <filesystem>
#include <memory>
#include <string_view>
#include <system_error>

#include "fovea/core/error.h"

namespace fovea::server {
namespace {

constexpr int kSocketFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;

Error CannotListen(const std::string& address, const std::string& cause) {
  return {Reason::kUnavailable,
          fmt::format("cannot listen on {}: {}; choose another --listen", address, cause)};
}

std::string Explain(int error) { return std::system_category().message(error); }

void SetOption(int socket, int level, int option, int value) {
  setsockopt(socket, level, option, &value, sizeof(value));
}

in_port_t& PortOf(sockaddr* address) {
  return address->sa_family == AF_INET6 ? reinterpret_cast<sockaddr_in6*>(address)->sin6_port
                                        : reinterpret_cast<sockaddr_in*>(address)->sin_port;
}

bool IsLoopback(const sockaddr* address) {
  if (address->sa_family == AF_INET6) {
    return IN6_IS_ADDR_LOOPBACK(&reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr);
  }
  return ntohl(reinterpret_cast<const sockaddr_in*>(address)->sin_addr.s_addr) >> 24 ==
         IN_LOOPBACKNET;
}

}  // namespace

HostPort HostPort::Parse(const std::string& address) {
  const size_t colon = address.rfind(':');
  if (colon != std::string::npos && colon != 0) {
    uint16_t port = 0;
    const char* const last = address.data() + address.size();
    const auto [end, error] = std::from_chars(address.data() + colon + 1, last, port);
    std::string host = address.substr(0, colon);
    if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
    if (error == std::errc() && end == last) return {host, port};
  }
  throw Error(Reason::kInvalidOption,
              fmt::format("\"{}\" is not HOST:PORT, such as 127.0.0.1:50051 for this machine or "
                          "0.0.0.0:50051 for any",
                          address));
}

std::string HostPort::ToString() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

std::string TcpPeerName(int fd) {
  sockaddr_in6 peer{};
  socklen_t size = sizeof(peer);
  auto* const generic = reinterpret_cast<sockaddr*>(&peer);
  if (getpeername(fd, generic, &size) != 0 || generic->sa_family == AF_UNIX) return "";
  const auto text = [](int family, const void* address) {
    std::array<char, INET6_ADDRSTRLEN> room{};
    return std::string(inet_ntop(family, address, room.data(), room.size()));
  };
  const int port = ntohs(PortOf(generic));
  if (generic->sa_family == AF_INET) {
    const in_addr& address = reinterpret_cast<const sockaddr_in*>(generic)->sin_addr;
    return fmt::format("ipv4:{}:{}", text(AF_INET, &address), port);
  }
  if (IN6_IS_ADDR_V4MAPPED(&peer.sin6_addr)) {
    return fmt::format("ipv4:{}:{}", text(AF_INET, &peer.sin6_addr.s6_addr32[3]), port);
  }
  const std::string zone = peer.sin6_scope_id == 0 ? "" : fmt::format("%25{}", peer.sin6_scope_id);
  return fmt::format("ipv6:%5B{}{}%5D:{}", text(AF_INET6, &peer.sin6_addr), zone, port);
}

Listener::Listener(const std::string& address) : address_(address), stop_(eventfd(0, EFD_CLOEXEC)) {
  constexpr std::string_view kUnix = "unix:";
  if (address.starts_with(kUnix)) {
    ListenOnPath(address.substr(kUnix.size()));
  } else {
    ListenOnPort(HostPort::Parse(address));
  }
}

Listener::~Listener() { Stop(); }

void Listener::ListenOnPath(const std::string& path) {
  sockaddr_un where{.sun_family = AF_UNIX};
  if (path.empty() || path.size() >= sizeof(where.sun_path)) {
    throw CannotListen(address_, fmt::format("a socket's path must have 1 to {} bytes",
                                             sizeof(where.sun_path) - 1));
  }
  path.copy(where.sun_path, path.size());
  const auto* const generic = reinterpret_cast<const sockaddr*>(&where);

  // A server that was killed leaves a socket file at which nobody answers.
  const UniqueFd probe(socket(AF_UNIX, SOCK_STREAM | kSocketFlags, 0));
  std::error_code ignored;
  if (std::filesystem::is_socket(path, ignored) &&
      connect(probe.get(), generic, sizeof(where)) != 0 && errno == ECONNREFUSED) {
    unlink(path.c_str());
  }
  const int fd = sockets_.emplace_back(socket(AF_UNIX, SOCK_STREAM | kSocketFlags, 0)).get();
  if (bind(fd, generic, sizeof(where)) != 0 || listen(fd, SOMAXCONN) != 0) {
    throw CannotListen(address_, Explain(errno));
  }
  socket_path_ = path;
}

void Listener::ListenOnPort(HostPort where) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(where.host.c_str(), "0", &hints, &found)) {
    throw CannotListen(address_, gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);

  int error = 0;
  std::vector<std::string> tried;  // /etc/hosts may give one address twice.
  for (addrinfo* each = found; each != nullptr; each = each->ai_next) {
    const std::string bytes(reinterpret_cast<const char*>(each->ai_addr), each->ai_addrlen);
    if (std::ranges::find(tried, bytes) != tried.end()) continue;
    tried.push_back(bytes);

    UniqueFd fd(socket(each->ai_family, SOCK_STREAM | kSocketFlags, 0));
    SetOption(fd.get(), SOL_SOCKET, SO_REUSEADDR, 1);
    SetOption(fd.get(), IPPROTO_TCP, TCP_NODELAY, 1);  // Connections inherit it.
    PortOf(each->ai_addr) = htons(where.port);
    if (fd.get() < 0 || bind(fd.get(), each->ai_addr, each->ai_addrlen) != 0 ||
        listen(fd.get(), SOMAXCONN) != 0) {
      error = fd.get() < 0 ? EAFNOSUPPORT : errno;
      // A name such as localhost has an IPv6 address even where IPv6 is off.
      if (error == EAFNOSUPPORT || error == EADDRNOTAVAIL) continue;
      throw CannotListen(address_, Explain(error));
    }
    getsockname(fd.get(), each->ai_addr, &each->ai_addrlen);
    where.port = ntohs(PortOf(each->ai_addr));
    local_ = local_ && IsLoopback(each->ai_addr);
    sockets_.push_back(std::move(fd));
  }
  if (sockets_.empty()) throw CannotListen(address_, Explain(error));
  address_ = where.ToString();
}

void Listener::Start(Accept accept, std::chrono::milliseconds interval,
                     std::function<void()> tick) {
  accept_ = std::move(accept);
  thread_ = std::thread([this, interval, tick = std::move(tick)] {
    using Clock = std::chrono::steady_clock;
    std::vector<pollfd> watched;
    watched.reserve(sockets_.size() + 1);
    for (const UniqueFd& socket : sockets_) watched.push_back({socket.get(), POLLIN});
    watched.push_back({stop_.get(), POLLIN});
    Clock::time_point next_tick = Clock::now() + interval;
    while (watched.back().revents == 0) {
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(next_tick - Clock::now());
      if (left.count() <= 0) {
        tick();
        next_tick = Clock::now() + interval;
        continue;
      }
      poll(watched.data(), watched.size(), static_cast<int>(left.count()));
      for (size_t i = 0; i < sockets_.size(); ++i) {
        if (watched[i].revents != 0) AcceptFrom(watched[i].fd);
      }
    }
  });
}

void Listener::Stop() {
  eventfd_write(stop_.get(), 1);
  if (thread_.joinable()) thread_.join();
  if (!socket_path_.empty()) unlink(std::exchange(socket_path_, "").c_str());
  sockets_.clear();
}

void Listener::AcceptFrom(int socket) {
  UniqueFd connection(accept4(socket, nullptr, nullptr, kSocketFlags));
  if (connection.get() < 0) {
    // Out of descriptors, the connection stays pending and poll would spin.
    if (errno == EMFILE || errno == ENFILE) std::this_thread::sleep_for(std::chrono::seconds(1));
    return;
  }
  // TCP grows its own buffer, but a Unix socket's would take a result in many small turns.
  if (!socket_path_.empty()) SetOption(connection.get(), SOL_SOCKET, SO_SNDBUF, 1 << 20);
  accept_(std::move(connection));
}

}  // namespace fovea::server
