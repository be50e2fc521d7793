#include "fovea/telemetry/http.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <fmt/core.h>
#include <netinet/in.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <deque>
#include <random>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "fovea/core/error.h"
#include "fovea/net/socket.h"
#include "fovea/net/unique_fd.h"
#include "fovea/telemetry/log.h"

// CMakeLists.txt says why libevent gets these. Only its DNS client, which we do not use, calls
// them.
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
extern "C" void __wrap_arc4random_buf(void* buffer, size_t bytes) {
  if (getentropy(buffer, bytes) != 0) std::abort();
}
extern "C" uint32_t __wrap_arc4random() { return std::random_device()(); }
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)

namespace fovea::server {
namespace {

constexpr size_t kMostConnections = 256;
constexpr size_t kMostRequestBytes = size_t{32} << 10;
constexpr int kPatienceSeconds = 10;

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

struct Reply {
  int status = HTTP_OK;
  std::string body;
  const char* type = "text/plain";
};

void Send(evhttp_request* request, const Reply& reply) {
  evkeyvalq* const headers = evhttp_request_get_output_headers(request);
  evhttp_add_header(headers, "Content-Type", reply.type);
  evhttp_add_header(headers, "Connection", "close");
  if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD) {
    evbuffer_add(evhttp_request_get_output_buffer(request), reply.body.data(), reply.body.size());
  }
  evhttp_send_reply(request, reply.status, nullptr, nullptr);
}

int PortOf(int socket) {
  sockaddr_in6 address{};  // IPv4 has its port in the same place.
  socklen_t size = sizeof(address);
  getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
}

}  // namespace

class HttpEndpoint::Impl {
 public:
  Impl(const std::string& host, int port, const Metrics& metrics, std::function<bool()> ready)
      : metrics_(metrics), ready_(std::move(ready)) {
    if (!http_) throw Error(Reason::kUnavailable, "cannot serve metrics: libevent did not start");
    evhttp_set_timeout(http_.get(), kPatienceSeconds);
    evhttp_set_max_headers_size(http_.get(), kMostRequestBytes);
    evhttp_set_max_body_size(http_.get(), kMostRequestBytes);
    evhttp_set_bevcb(
        http_.get(), [](event_base*, void* self) { return static_cast<Impl*>(self)->Accept(); },
        this);
    evhttp_set_gencb(
        http_.get(),
        [](evhttp_request* request, void* self) {
          Send(request, static_cast<Impl*>(self)->Answer(request));
        },
        this);
    Listen(host, port);
    event_base_once(
        base_.get(), stop_.get(), EV_READ,
        [](auto, auto, void* base) { event_base_loopbreak(static_cast<event_base*>(base)); },
        base_.get(), nullptr);
    thread_ = std::thread(event_base_dispatch, base_.get());
  }
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  ~Impl() {
    eventfd_write(stop_.get(), 1);
    thread_.join();
  }

  int port() const { return port_; }

 private:
  void Listen(const std::string& host, int port) {
    errno = EADDRNOTAVAIL;  // A name that does not resolve sets none.
    evhttp_bound_socket* const bound =
        evhttp_bind_socket_with_handle(http_.get(), host.c_str(), port);
    if (bound == nullptr) {
      throw Error(Reason::kUnavailable,
                  fmt::format("cannot serve metrics on {}:{}: {}; choose another --metrics-listen",
                              host, port, std::system_category().message(errno)));
    }
    // With libevent's short backlog, a probe in a burst of connections would wait to try again.
    listen(evhttp_bound_socket_get_fd(bound), SOMAXCONN);
    // Out of descriptors, the connection stays pending and the loop would spin.
    evconnlistener_set_error_cb(evhttp_bound_socket_get_listener(bound), [](auto*, void*) {
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    });
    port_ = PortOf(evhttp_bound_socket_get_fd(bound));
  }

  // libevent gives the stream its socket only after this returns, so it is counted a moment later.
  bufferevent* Accept() {
    bufferevent* const stream = bufferevent_socket_new(base_.get(), -1, 0);
    if (stream == nullptr) return nullptr;
    bufferevent_setwatermark(stream, EV_READ, 0, 2 * kMostRequestBytes);
    bufferevent_incref(stream);
    uncounted_.emplace_back(stream, [](bufferevent* each) { bufferevent_decref(each); });
    event_base_once(
        base_.get(), -1, EV_TIMEOUT,
        [](auto, auto, void* self) { static_cast<Impl*>(self)->CloseOldest(); }, this, nullptr);
    return stream;
  }

  void CloseOldest() {
    if (uncounted_.empty()) return;
    for (const auto& stream : uncounted_) sockets_.emplace_back(bufferevent_getfd(stream.get()));
    uncounted_.clear();
    std::erase_if(sockets_, [](const BorrowedSocket& socket) { return !socket.open(); });
    for (; sockets_.size() > kMostConnections; sockets_.pop_front()) sockets_.front().Shutdown();
  }

  Reply Answer(const evhttp_request* request) const {
    const evhttp_cmd_type method = evhttp_request_get_command(request);
    if (method != EVHTTP_REQ_GET && method != EVHTTP_REQ_HEAD) return {HTTP_BADMETHOD};
    const char* const given = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    const std::string_view path = given == nullptr ? "" : given;
    if (path == "/livez") return {HTTP_OK, "alive\n"};
    if (path == "/readyz") {
      return ready_() ? Reply{HTTP_OK, "ready\n"} : Reply{HTTP_SERVUNAVAIL, "not ready\n"};
    }
    if (path != "/metrics") return {HTTP_NOTFOUND};
    try {
      return {HTTP_OK, metrics_.Render(), "text/plain; version=0.0.4"};
    } catch (const std::exception& error) {
      return {HTTP_INTERNAL, error.what()};
    }
  }

  const Metrics& metrics_;
  std::function<bool()> ready_;
  UniqueFd stop_{eventfd(0, EFD_CLOEXEC)};
  Owned<event_base> base_{event_base_new(), event_base_free};
  Owned<evhttp> http_{base_ ? evhttp_new(base_.get()) : nullptr, evhttp_free};
  std::vector<Owned<bufferevent>> uncounted_;
  std::deque<BorrowedSocket> sockets_;  // The oldest is first.
  int port_ = 0;
  std::thread thread_;
};

HttpEndpoint::HttpEndpoint(const std::string& host, int port, const Metrics& metrics,
                           std::function<bool()> ready) {
  event_set_log_callback(
      [](int, const char* message) { Log(LogLevel::kDebug, "libevent", {{"detail", message}}); });
  impl_ = std::make_unique<Impl>(host, port, metrics, std::move(ready));
}

HttpEndpoint::~HttpEndpoint() = default;

int HttpEndpoint::port() const { return impl_->port(); }

}  // namespace fovea::server
