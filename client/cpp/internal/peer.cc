#include "fovea/client/internal/peer.h"

#include <fmt/core.h>
#include <grpcpp/channel.h>

#include <atomic>
#include <charconv>
#include <functional>
#include <mutex>
#include <string_view>
#include <utility>

#include "fovea/client/internal/channel.h"
#include "fovea/client/internal/wire.h"
#include "fovea/v1/service.grpc.pb.h"

namespace fovea::client::internal {
namespace {

constexpr auto kDoubtTime = std::chrono::seconds(10);
// A server that lets a ping time out, yet is reached again this soon, is behind a slow link.
constexpr auto kSlowLinkTime = std::chrono::minutes(1);
constexpr std::string_view kAtItsLimit = "be at its limit of connections (--max-connections)";

struct Channel {
  std::unique_ptr<v1::FeatureService::Stub> stub;
  std::mutex mutex;
  std::optional<v1::Limits> limits;  // Once the server has said.

  std::optional<v1::Limits> KnownLimits() {
    const std::lock_guard lock(mutex);
    return limits;
  }
};

std::string Trailer(const grpc::ClientContext& context, const char* key) {
  const auto& trailers = context.GetServerTrailingMetadata();
  const auto found = trailers.find(key);
  return found == trailers.end() ? "" : std::string(found->second.data(), found->second.size());
}

// The error of a call that fovea-server itself refused.
std::optional<v1::Error> ErrorFromServer(const grpc::Status& status,
                                         const grpc::ClientContext& context) {
  const std::string name = Trailer(context, "fovea-reason");
  if (name.empty()) return std::nullopt;
  v1::Error error;
  error.set_message(status.error_message());
  if (v1::ErrorReason reason{}; v1::ErrorReason_Parse(name, &reason)) error.set_reason(reason);
  const std::string pushback = Trailer(context, "grpc-retry-pushback-ms");
  int delay_ms = -1;
  std::from_chars(pushback.data(), pushback.data() + pushback.size(), delay_ms);
  if (delay_ms >= 0) {
    error.mutable_retry_delay()->set_seconds(delay_ms / 1000);
    error.mutable_retry_delay()->set_nanos(delay_ms % 1000 * 1'000'000);
  }
  return error;
}

// gRPC's "failed to connect to all addresses; last error: CODE: peer: cause" as "cause".
std::string Cause(const grpc::Status& status) {
  std::string cause = status.error_message();
  if (cause.starts_with("empty address list")) return "an address is HOST:PORT or unix:PATH";
  const auto drop_through = [&](std::string_view end) {
    const size_t at = cause.find(end);
    if (at != std::string::npos) cause.erase(0, at + end.size());
    return at != std::string::npos;
  };
  if (drop_through("last error: ")) drop_through(": ");
  if (cause.starts_with("ipv") || cause.starts_with("unix:")) drop_through(": ");
  return cause;
}

bool Says(std::string_view cause, std::string_view words) {
  return cause.find(words) != cause.npos;
}

bool IsHangUp(std::string_view cause) {
  return Says(cause, "closed") || Says(cause, "reset") || Says(cause, "pipe") ||
         Says(cause, "write");
}

// What to try when a server hangs up, or the handshake fails, at first contact.
std::string Advice(std::string_view cause, bool uses_tls) {
  if (Says(cause, "verify failed"))
    return "; its certificate has expired or is from an untrusted authority";
  if (Says(cause, "wrong version number")) return "; it does not seem to use TLS";
  if (!IsHangUp(cause)) return "";
  return fmt::format("; it may want {}, or {}",
                     uses_tls ? "a client certificate from its authority" : "TLS", kAtItsLimit);
}

}  // namespace

// The channel to the server. A broken one is replaced: a new channel resolves the name and connects
// at once, where the old would add gRPC's backoff to ours.
class Peer::Link {
 public:
  Link(Endpoint endpoint, Settings settings, Credentials credentials)
      : endpoint_(std::move(endpoint)),
        settings_(std::move(settings)),
        credentials_(std::move(credentials)) {}

  const std::string& address() const { return endpoint_.address; }
  const Settings& settings() const { return settings_; }
  const std::string& token() const { return credentials_.token; }

  bool has_answered() const { return has_answered_; }
  void NoteAnswer() { has_answered_ = true; }
  Clock::time_point doubted_until() const { return doubted_until_; }
  void NotePingTimeout() { slow_until_ = Clock::now() + kSlowLinkTime; }

  std::shared_ptr<Channel> Get() {
    const std::lock_guard lock(mutex_);
    if (!channel_) {
      channel_ = std::make_shared<Channel>();
      const PingTimeout ping =
          Clock::now() < slow_until_.load() ? PingTimeout::kLong : PingTimeout::kShort;
      channel_->stub =
          v1::FeatureService::NewStub(OpenChannel(endpoint_, settings_, credentials_, ping));
    }
    return channel_;
  }

  void Drop(const std::shared_ptr<Channel>& broken) {
    doubted_until_ = Clock::now() + kDoubtTime;
    const std::lock_guard lock(mutex_);
    if (channel_ == broken) channel_.reset();
  }

 private:
  const Endpoint endpoint_;
  const Settings settings_;
  const Credentials credentials_;
  std::atomic<bool> has_answered_ = false;
  std::atomic<Clock::time_point> doubted_until_;
  std::atomic<Clock::time_point> slow_until_;
  std::mutex mutex_;
  std::shared_ptr<Channel> channel_;
};

// One gRPC call, with the caller's token, deadline and cancellation.
class Peer::Attempt {
 public:
  Attempt(Link& link, const Call& call)
      : link_(link),
        channel_(link.Get()),
        cancel_(call.cancelled, [this] { context_.TryCancel(); }) {
    if (!link.token().empty()) context_.AddMetadata("authorization", "Bearer " + link.token());
    if (call.deadline) {
      context_.set_deadline(std::chrono::system_clock::now() + (*call.deadline - Clock::now()));
    }
  }

  Channel& channel() { return *channel_; }
  grpc::ClientContext* context() { return &context_; }

  void Check(const grpc::Status& status) {
    if (status.ok()) {
      link_.NoteAnswer();
      return;
    }
    if (const std::optional<v1::Error> error = ErrorFromServer(status, context_)) {
      link_.NoteAnswer();
      if (error->reason() == v1::ERROR_REASON_UNAVAILABLE) link_.Drop(channel_);
      Throw(*error);
    }
    const std::string& address = link_.address();
    const std::string answer = fmt::format("{}: {}", address, status.error_message());
    switch (status.error_code()) {
      case grpc::DEADLINE_EXCEEDED:
        throw Error(Reason::kDeadlineExceeded, fmt::format("timed out waiting for {}", address));
      case grpc::UNAUTHENTICATED:
      case grpc::PERMISSION_DENIED:
        throw Error(Reason::kUnauthenticated, answer);
      case grpc::UNIMPLEMENTED:
        throw Error(Reason::kUnavailable, fmt::format("{} is not a fovea server", address));
      case grpc::RESOURCE_EXHAUSTED:  // Perhaps a smaller message limit than we were told.
      case grpc::UNAVAILABLE:
      case grpc::CANCELLED:  // A connection that is cut can show as any of these.
      case grpc::INTERNAL:
      case grpc::UNKNOWN:
        ThrowBroken(status);
      default:
        throw Error(Reason::kInternal, answer);
    }
  }

 private:
  [[noreturn]] void ThrowBroken(const grpc::Status& status) {
    const std::string cause = Cause(status);
    if (Says(cause, "keepalive") || Says(cause, "recvmsg:Connection timed out"))
      link_.NotePingTimeout();
    link_.Drop(channel_);
    if (link_.has_answered()) {
      const std::string message =
          fmt::format("lost the connection to {}: {}", link_.address(), cause);
      // With this code the server has ended the call, and so it is alive.
      if (status.error_code() != grpc::RESOURCE_EXHAUSTED) throw TransientError::Loss(message);
      throw TransientError(Reason::kUnavailable, message);
    }
    const std::string message = fmt::format("cannot reach {}: {}{}", link_.address(), cause,
                                            Advice(cause, link_.settings().tls.has_value()));
    if (link_.settings().retry.wait_for_server) throw TransientError(Reason::kUnavailable, message);
    throw Error(Reason::kUnavailable, message);
  }

  Link& link_;
  std::shared_ptr<Channel> channel_;
  grpc::ClientContext context_;
  std::stop_callback<std::function<void()>> cancel_;
};

template <typename Request, typename Response>
class Peer::GrpcStream final : public Stream<Request, Response> {
 public:
  using Pipe = std::unique_ptr<grpc::ClientReaderWriter<Request, Response>>;
  using Method = Pipe (v1::FeatureService::Stub::*)(grpc::ClientContext*);

  GrpcStream(Link& link, const Call& call, Method method)
      : attempt_(link, call),
        stream_(std::invoke(method, attempt_.channel().stub, attempt_.context())) {}

  bool Write(const Request& message) override { return stream_->Write(message); }
  bool WriteBuffered(const Request& message) override {
    return stream_->Write(message, grpc::WriteOptions().set_buffer_hint());
  }
  bool Read(Response& message) override { return stream_->Read(&message); }
  void CloseWrites() override { stream_->WritesDone(); }
  void Cancel() override { attempt_.context()->TryCancel(); }
  void Finish() override { attempt_.Check(stream_->Finish()); }

 private:
  Attempt attempt_;
  Pipe stream_;
};

Peer::Peer(const Endpoint& endpoint, const Settings& settings, const Credentials& credentials)
    : link_(std::make_unique<Link>(endpoint, settings, credentials)) {}

Peer::~Peer() = default;

const Settings& Peer::settings() const { return link_->settings(); }

const std::string& Peer::address() const { return link_->address(); }

bool Peer::WasLatelyUnavailable() const { return Clock::now() < link_->doubted_until(); }

v1::GetCapabilitiesResponse Peer::GetCapabilities(const Call& call) {
  while (true) {
    Attempt attempt(*link_, call);
    const bool is_first_call = !attempt.channel().KnownLimits();
    try {
      v1::GetCapabilitiesResponse response;
      attempt.Check(attempt.channel().stub->GetCapabilities(attempt.context(), {}, &response));
      const std::lock_guard lock(attempt.channel().mutex);
      attempt.channel().limits = response.limits();
      return response;
    } catch (const TransientError& error) {
      if (!error.is_loss()) throw;
      if (!is_first_call) continue;  // The server may have closed it for being idle.
      const std::string advice =
          IsHangUp(error.what()) ? fmt::format("; it may {}", kAtItsLimit) : "";
      throw TransientError(error.reason(), error.what() + advice);
    }
  }
}

v1::Limits Peer::Limits(const Call& call) {
  if (const std::optional<v1::Limits> limits = link_->Get()->KnownLimits()) return *limits;
  return GetCapabilities(call).limits();
}

Result Peer::Extract(const v1::ExtractRequest& request, const Call& call) {
  Attempt attempt(*link_, call);
  const auto reader = attempt.channel().stub->Extract(attempt.context(), request);
  ResultAssembler assembler;
  std::optional<Result> result;
  for (v1::ExtractResponse response; reader->Read(&response);) {
    if (std::optional<Result> whole = assembler.Add(response)) result = std::move(whole);
  }
  attempt.Check(reader->Finish());
  if (!result) throw Error(Reason::kInternal, "the server ended the call without a whole result");
  result->keypoints_supplied = request.has_keypoints();
  return *std::move(result);
}

std::unique_ptr<BatchStream> Peer::OpenBatch(const Call& call) {
  return std::make_unique<GrpcStream<v1::ExtractBatchRequest, v1::ExtractBatchResponse>>(
      *link_, call, &v1::FeatureService::Stub::ExtractBatch);
}

std::unique_ptr<MatchStream> Peer::OpenMatch(const Call& call) {
  return std::make_unique<GrpcStream<v1::MatchRequest, v1::MatchResponse>>(
      *link_, call, &v1::FeatureService::Stub::Match);
}

}  // namespace fovea::client::internal
