#include "fovea/rpc/server.h"

#include <fmt/core.h>
#include <google/protobuf/stubs/logging.h>
#include <grpc/support/log.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_posix.h>

#include <algorithm>
#include <array>
#include <deque>
#include <limits>
#include <mutex>
#include <thread>
#include <unordered_map>

#include "fovea/rpc/listener.h"
#include "fovea/rpc/methods.h"
#include "fovea/rpc/tls.h"
#include "fovea/telemetry/log.h"

namespace fovea::server {
namespace {

constexpr const char* kServiceName = "fovea.v1.FeatureService";

struct Method {
  const char* path;
  std::unique_ptr<Call> (*make)(const Call::Place&);
  bool lasts = false;  // It is a stream, which stays on the thread that takes it.

  std::string name() const { return std::string(std::string_view(path).substr(kNameStart)); }
  static constexpr size_t kNameStart = std::string_view(kServiceName).size() + 2;
};

constexpr std::array kMethods = {
    Method{"/fovea.v1.FeatureService/Extract", MakeExtractCall},
    Method{"/fovea.v1.FeatureService/ExtractBatch", MakeBatchCall, true},
    Method{"/fovea.v1.FeatureService/Match", MakeMatchCall, true},
    Method{"/fovea.v1.FeatureService/GetCapabilities", MakeCapabilitiesCall}};

// What the generated service class would be, if every method were a stream of bytes each way. Like
// generated code it needs grpc::internal, the only way to add a method. The public generic service
// would take every call alike, and streams could not then be shared out among the threads.
class Service : public grpc::Service {
 public:
  Service() {
    using grpc::internal::RpcMethod;
    using grpc::internal::RpcServiceMethod;
    for (const Method& method : kMethods) {
      AddMethod(new RpcServiceMethod(method.path, RpcMethod::BIDI_STREAMING, nullptr));
    }
  }

  using grpc::Service::RequestAsyncBidiStreaming;
};

// Streams go to the threads in turn, where gRPC would put several on one and leave others idle. So
// only one thread at a time awaits each kind of stream, and then invites the next.
struct Rota {
  std::mutex mutex;
  bool closed = false;  // The server is shutting down, and no thread may begin to await a call.
};

// A thread, its completion queue and the calls on it. The callback API is not used because its
// threads nap for 100 ms after each idle second, which a first request would wait out.
class Loop {
 public:
  Loop(Service& service, Backend& backend, Rota& rota,
       std::unique_ptr<grpc::ServerCompletionQueue> queue)
      : service_(service), rota_(rota), queue_(std::move(queue)) {
    for (size_t i = 0; i < kMethods.size(); ++i) {
      places_.push_back({backend, *queue_, kMethods.at(i).name(),
                         [this, i] { kMethods.at(i).lasts ? next_->Invite(i) : AwaitCall(i); },
                         [this](Call& call) { Remove(call); }});
      invited_.at(i) = [this, i](bool /*ok*/) {
        const std::lock_guard lock(rota_.mutex);
        if (!rota_.closed) AwaitCall(i);
      };
    }
  }
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;

  ~Loop() {
    queue_->Shutdown();
    Run();
  }

  void Start(Loop& next, bool first) {
    next_ = &next;
    for (size_t i = 0; i < kMethods.size(); ++i) {
      if (first || !kMethods.at(i).lasts) AwaitCall(i);
    }
    thread_ = std::thread(&Loop::Run, this);
  }

  // Waits for the last call to end. The server must have been shut down.
  void Join() {
    close_alarm_.Set(queue_.get(), gpr_time_0(GPR_CLOCK_MONOTONIC), &close_);
    thread_.join();
  }

  // Lets every call see that the server is draining. Once only, before the server is shut down.
  void WakeAll() { wake_alarm_.Set(queue_.get(), gpr_time_0(GPR_CLOCK_MONOTONIC), &wake_all_); }

 private:
  void Run() {
    void* tag = nullptr;
    bool ok = false;
    while (queue_->Next(&tag, &ok)) {
      (*static_cast<Handler*>(tag))(ok);
      ended_.reset();
      if (closing_ && calls_.empty()) queue_->Shutdown();
    }
  }

  // Any thread may call it.
  void Invite(size_t method) {
    const std::lock_guard lock(rota_.mutex);
    if (rota_.closed) return;
    invitations_.at(method).Set(queue_.get(), gpr_time_0(GPR_CLOCK_MONOTONIC),
                                &invited_.at(method));
  }

  void AwaitCall(size_t method) {
    std::unique_ptr<Call> call = kMethods.at(method).make(places_[method]);
    call->Await([&](grpc::ServerContext* context, Call::Stream* stream, void* tag) {
      service_.RequestAsyncBidiStreaming(static_cast<int>(method), context, stream, queue_.get(),
                                         queue_.get(), tag);
    });
    calls_.emplace(call.get(), std::move(call));
  }

  void Remove(Call& call) { ended_ = std::move(calls_.extract(&call).mapped()); }

  Service& service_;
  Rota& rota_;
  Loop* next_ = nullptr;
  std::array<grpc::Alarm, kMethods.size()> invitations_;
  std::array<Handler, kMethods.size()> invited_;
  std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  std::vector<Call::Place> places_;
  std::unordered_map<const Call*, std::unique_ptr<Call>> calls_;
  std::unique_ptr<Call> ended_;  // Kept until its handler has returned.
  bool closing_ = false;
  grpc::Alarm close_alarm_;
  Handler close_ = [this](bool /*ok*/) { closing_ = true; };
  grpc::Alarm wake_alarm_;
  Handler wake_all_ = [this](bool /*ok*/) {
    for (const auto& [key, call] : calls_) {
      if (call->active()) call->Wake();
    }
  };
  std::thread thread_;
};

// These libraries would write to standard error themselves, in their own formats and unescaped.
void CaptureLibraryLogs() {
  gpr_set_log_function([](gpr_log_func_args* entry) {
    Log(entry->severity == GPR_LOG_SEVERITY_ERROR ? LogLevel::kWarning : LogLevel::kDebug, "grpc",
        {{"detail", entry->message}});
    if (std::string_view(entry->message).starts_with("assertion failed")) FlushLog();
  });
  google::protobuf::SetLogHandler([](auto, const char*, int, const std::string& message) {
    Log(LogLevel::kDebug, "protobuf", {{"detail", message}});
  });
}

// How often a quiet connection is pinged, and how long it then has to show a sign of life.
int PingIntervalMs(const RpcSettings& settings) {
  return static_cast<int>(std::max(1.0, settings.stall_timeout.count()) * 1000);
}
int PingAnswerMs(const RpcSettings& settings) { return std::max(PingIntervalMs(settings), 10'000); }

// Ours is the limit that callers meet, and it names the cure; gRPC's is for the absurd.
size_t LargestMessage(const RpcSettings& settings) {
  return std::clamp<uint64_t>(4 * settings.max_message_bytes, size_t{16} << 20,
                              std::numeric_limits<int>::max());
}

void Configure(grpc::ServerBuilder& builder, const RpcSettings& settings) {
  builder.SetMaxReceiveMessageSize(static_cast<int>(LargestMessage(settings)));
  // Nothing would cap what a compressed request inflates to.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);

  constexpr int kSpareStreams = 128;  // For health checks, and for refusals that say why.
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS,
                             static_cast<int>(settings.max_calls) + kSpareStreams);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);

  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, PingAnswerMs(settings));
  // Pings find callers that vanished without closing their connection. Occupancy judges the answer,
  // as gRPC would blame the caller for a ping that is behind results or for a pause of this
  // process.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, PingIntervalMs(settings));
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, std::numeric_limits<int>::max());
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);  // Clients may ping at will.
}

}  // namespace

struct RpcServer::Impl {
  Backend backend;
  Service service;
  std::shared_ptr<grpc::ServerCredentials> credentials;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> acceptor;
  Rota rota;
  std::deque<Loop> loops;
  std::unique_ptr<grpc::Server> server;
  Listener listener{backend.settings.listen};

  Impl(const RpcSettings& settings, Stages& stages, Metrics& metrics)
      : backend{settings, stages, metrics,
                ReceiveQuota(std::max(stages.admission.settings().budget_bytes / 2,
                                      2 * LargestMessage(settings)))} {}

  void Accept(UniqueFd socket) {
    const std::string peer = TcpPeerName(socket.get());
    // A Unix socket's peer has no address. This way in names it by its descriptor, but has no TLS.
    if (peer.empty() && backend.settings.tls.certificate.empty()) {
      if (!backend.occupancy.Admit(socket.get(), fmt::format("fd:{}", socket.get()))) return;
      return grpc::AddInsecureChannelFromFd(server.get(), socket.Release());
    }
    if (!backend.occupancy.Admit(socket.get(), peer)) return;
    grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters connection;
    connection.fd = socket.Release();
    acceptor->HandleNewConnection(&connection);
  }
};

RpcServer::RpcServer(const RpcSettings& settings, Stages& stages, Metrics& metrics) {
  CaptureLibraryLogs();
  impl_ = std::make_unique<Impl>(settings, stages, metrics);
  Impl& self = *impl_;
  const bool tls = !settings.tls.certificate.empty();
  if (!settings.token_file.empty()) self.backend.tokens.emplace(settings.token_file);
  if (settings.shared_memory_fd >= 0) self.backend.shared_memory.emplace(settings.shared_memory_fd);
  self.credentials = tls ? MakeTlsCredentials(settings.tls) : grpc::InsecureServerCredentials();

  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  Configure(builder, settings);
  builder.SetResourceQuota(self.backend.receive_quota.get());
  builder.RegisterService(&self.service);
  self.acceptor = builder.experimental().AddExternalConnectionAcceptor(
      grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD, self.credentials);
  while (self.loops.size() < settings.threads) {
    self.loops.emplace_back(self.service, self.backend, self.rota, builder.AddCompletionQueue());
  }
  self.server = builder.BuildAndStart();
  if (!self.server) throw Error(Reason::kUnavailable, "gRPC could not start; its log says why");
  SetServing(false);
  for (size_t i = 0; i < self.loops.size(); ++i)
    self.loops[i].Start(self.loops[(i + 1) % self.loops.size()], i == 0);

  const std::chrono::milliseconds silence(PingIntervalMs(settings) + PingAnswerMs(settings));
  self.listener.Start([&self](UniqueFd socket) { self.Accept(std::move(socket)); },
                      silence / Occupancy::kSilentChecks,
                      [&self] { self.backend.occupancy.CloseSilent(); });

  if (!self.listener.local() && !tls) {
    Log(LogLevel::kWarning,
        self.backend.tokens
            ? "listening beyond loopback without TLS, so tokens travel in the clear; set --tls-cert"
            : "listening beyond loopback with no TLS or tokens, so anyone who can connect can use "
              "this server; set --tls-cert or --token-file",
        {{"address", address()}});
  }
}

RpcServer::~RpcServer() {
  StopListening();
  // Shutdown would answer CANCELLED to calls that arrive meanwhile, which no client retries. A
  // closed connection gives them UNAVAILABLE.
  impl_->backend.occupancy.HangUp();
  {
    const std::lock_guard lock(impl_->rota.mutex);
    impl_->rota.closed = true;
  }
  impl_->server->Shutdown(std::chrono::system_clock::now());
  // The server refers to the queues until it is destroyed, but their threads must end first.
  for (Loop& loop : impl_->loops) loop.Join();
}

const std::string& RpcServer::address() const { return impl_->listener.address(); }

size_t RpcServer::open_calls() const { return impl_->backend.open_calls; }

void RpcServer::SetServing(bool serving) {
  grpc::HealthCheckServiceInterface& health = *impl_->server->GetHealthCheckService();
  health.SetServingStatus("", serving);
  health.SetServingStatus(kServiceName, serving);
}

void RpcServer::Drain() {
  if (impl_->backend.draining.exchange(true)) return;
  for (Loop& loop : impl_->loops) loop.WakeAll();
}

void RpcServer::StopListening() { impl_->listener.Stop(); }

}  // namespace fovea::server
