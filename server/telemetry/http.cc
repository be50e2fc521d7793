#include "fovea/telemetry/http.h"

#include <fmt/core.h>
#include <httplib.h>

#include <system_error>

#include "fovea/core/error.h"

namespace fovea::server {
namespace {

constexpr size_t kThreads = 8;
constexpr time_t kPatienceSeconds = 2;

void Configure(httplib::Server& server) {
  server.new_task_queue = [] { return new httplib::ThreadPool(kThreads); };
  // An open connection holds a thread, so none may linger.
  server.set_keep_alive_max_count(1);
  server.set_keep_alive_timeout(kPatienceSeconds);
  server.set_read_timeout(kPatienceSeconds);
  server.set_write_timeout(kPatienceSeconds);
  // The default adds SO_REUSEPORT, with which a second server would share the port unnoticed.
  server.set_socket_options([](int socket) {
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
  });
  // Refused here, before the library would read a body of any size into memory.
  server.set_pre_routing_handler([](const httplib::Request& request, httplib::Response& response) {
    using enum httplib::Server::HandlerResponse;
    if (request.method == "GET" || request.method == "HEAD") return Unhandled;
    response.status = 405;
    return Handled;
  });
}

}  // namespace

HttpEndpoint::HttpEndpoint(const std::string& host, int port, const Metrics& metrics,
                           std::function<bool()> ready)
    : server_(std::make_unique<httplib::Server>()), port_(port) {
  Configure(*server_);
  server_->Get("/metrics", [&metrics](const auto&, httplib::Response& response) {
    response.set_content(metrics.Render(), "text/plain; version=0.0.4");
  });
  server_->Get("/livez", [](const auto&, httplib::Response& response) {
    response.set_content("alive\n", "text/plain");
  });
  server_->Get("/readyz", [ready = std::move(ready)](const auto&, httplib::Response& response) {
    const bool is_ready = ready();
    response.status = is_ready ? 200 : 503;
    response.set_content(is_ready ? "ready\n" : "not ready\n", "text/plain");
  });

  if (port == 0) port_ = server_->bind_to_any_port(host);
  if (port == 0 ? port_ < 0 : !server_->bind_to_port(host, port)) {
    throw Error(Reason::kUnavailable,
                fmt::format("cannot serve metrics on {}:{}: {}; choose another --metrics-listen",
                            host, port, std::system_category().message(errno)));
  }
  thread_ = std::thread([this] { server_->listen_after_bind(); });
  while (!server_->is_running()) std::this_thread::yield();  // Until then, stop() does nothing.
}

HttpEndpoint::~HttpEndpoint() {
  server_->stop();
  thread_.join();
}

}  // namespace fovea::server
