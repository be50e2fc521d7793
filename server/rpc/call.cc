#include "fovea/rpc/call.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "fovea/rpc/responses.h"
#include "fovea/rpc/text.h"
#include "fovea/telemetry/log.h"

namespace fovea::server {
namespace {

constexpr size_t kLongestRequestId = 128;

std::string ChooseRequestId(std::string_view given) {
  if (!given.empty() && given.size() <= kLongestRequestId && IsVisibleAscii(given)) {
    return std::string(given);
  }
  thread_local std::mt19937_64 random(std::random_device{}());
  return fmt::format("{:016x}", random());
}

// The header if it has the W3C Trace Context shape, and otherwise nothing.
std::string_view CheckTraceparent(std::string_view header) {
  constexpr std::string_view kShape = "00-00000000000000000000000000000000-0000000000000000-00";
  const auto fits = [](char shape, char c) {
    return shape == '-' ? c == '-' : (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f');
  };
  return std::ranges::equal(kShape, header, fits) ? header : "";
}

gpr_timespec ToGrpcTime(Clock::time_point time) {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(time - Clock::now());
  return gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                      gpr_time_from_millis(left.count(), GPR_TIMESPAN));
}

}  // namespace

Call::Call(const Place& place) : place_(place) {}

Handler Call::Handle(void (Call::*step)(bool)) {
  return [this, step](bool ok) {
    --pending_;
    try {
      if (const auto eviction = slot_ ? slot_->eviction() : std::nullopt) Fail(*eviction);
      (this->*step)(ok);
      if (active_) Proceed();
    } catch (const std::exception&) {
      Fail(pool::CurrentError());
    }
    AfterEvent();
  };
}

void* Call::Expect(Handler& handler) {
  ++pending_;
  return &handler;
}

void Call::Await(const std::function<void(grpc::ServerContext*, Stream*, void*)>& request) {
  context_.AsyncNotifyWhenDone(&done_);  // It comes only if a caller does, so is not yet expected.
  request(&context_, &stream_, Expect(arrived_));
}

void Call::AfterEvent() {
  if (status_due_ && !writing()) SendStatus();
  if (slot_) slot_->SetIdle(input_watch_ && AwaitsWork());
  // One timer is set and left to run out, which costs less than one for each message.
  if ((input_watch_ || write_watch_) && !timer_set_ && !cancelled_) {
    timer_set_ = true;
    const Seconds interval = backend().settings.stall_timeout / StallWatch::kChecksPerTimeout;
    stall_alarm_.Set(&place_.queue, ToGrpcTime(pool::After(interval)), Expect(timer_));
  }
  if (pending_ != 0) return;
  if (arrival_) {
    Report();
    backend().receive_quota.CallEnded();
    --backend().open_calls;
  }
  place_.on_end(*this);
}

void Call::OnArrival(bool ok) {
  if (!ok) return;  // The server has shut down.
  Expect(done_);
  place_.on_arrival();
  arrival_ = Clock::now();
  active_ = true;
  ++backend().open_calls;
  backend().receive_quota.CallStarted();
  backend().metrics.CallStarted();
  request_id_ = ChooseRequestId(Header("x-request-id"));
  peer_ = context_.peer();

  if (!Authorized()) {
    throw Error(Reason::kUnauthenticated,
                Header("authorization").empty()
                    ? "this server needs a token; send \"authorization: Bearer TOKEN\""
                    : "the bearer token is not one of this server's");
  }
  if (backend().draining) throw Error(Reason::kUnavailable, "the server is stopping; try another");
  slot_.emplace(backend().occupancy, peer_, [this] { Wake(); });
  Begin();
}

std::string_view Call::Header(std::string_view name) const {
  const auto found = context_.client_metadata().find({name.data(), name.size()});
  if (found == context_.client_metadata().end()) return "";
  return {found->second.data(), found->second.size()};
}

bool Call::Authorized() const {
  std::optional<Tokens>& tokens = backend().tokens;
  return !tokens || tokens->Allow(Header("authorization"));
}

bool Call::StillAuthorized() {
  if (Authorized()) return true;
  OnRevoked({Reason::kUnauthenticated, "the bearer token has been revoked"});
  return false;
}

Clock::time_point Call::deadline() const {
  const auto deadline = context_.deadline();
  if (deadline == std::chrono::system_clock::time_point::max()) return kNever;
  constexpr Seconds kYear{365 * 24 * 3600};
  return pool::After(std::min<Seconds>(deadline - std::chrono::system_clock::now(), kYear));
}

void Call::Wake() {
  if (wake_pending_.exchange(true)) return;
  wake_alarm_.Set(&place_.queue, gpr_time_0(GPR_CLOCK_MONOTONIC), Expect(woken_));
}

void Call::OnWoken(bool /*ok*/) { wake_pending_ = false; }

void Call::Read() {
  reading_ = true;
  stream_.Read(&incoming_, Expect(read_));
}

void Call::OnRead(bool ok) {
  reading_ = false;
  grpc::ByteBuffer message;
  message.Swap(&incoming_);
  if (!active_ || !slot_) return;
  if (!ok) return OnEndOfInput();
  slot_->SetIdle(false);
  slot_->connection().MessageRead(message.Length());
  if (StillAuthorized()) OnMessage(message);
}

void Call::Write(const grpc::ByteBuffer& message) {
  write_watch_.emplace(StallWatch::Awaited::kWrite);
  if (slot_) slot_->connection().MessageWritten(message.Length());
  stream_.Write(message, Expect(written_));
}

void Call::OnWritten(bool ok) {
  write_watch_.reset();
  if (ok) return;
  context_.TryCancel();
  Deactivate();
}

void Call::ExpectInput(bool expected) {
  using enum StallWatch::Awaited;
  input_watch_.reset();
  if (expected) input_watch_.emplace(AwaitsWork() ? kRequest : kChunk);
}

void Call::OnStalledInput() {
  Fail({Reason::kDeadlineExceeded,
        fmt::format("the request stalled: less than {} KiB of it arrived in {:g} s",
                    StallWatch::kLeastProgressBytes >> 10,
                    backend().settings.stall_timeout.count())});
}

void Call::CutOff() {
  error_ = Error(Reason::kCancelled, "the caller stopped reading its results");
  cancelled_ = true;
  context_.TryCancel();
  Deactivate();
}

void Call::OnTimer(bool /*ok*/) {
  timer_set_ = false;
  if (cancelled_ || !slot_) return;
  const Traffic traffic = slot_->connection().traffic();
  if (write_watch_ && write_watch_->Stalled(traffic)) {
    CutOff();
  } else if (input_watch_ && StillAuthorized() && input_watch_->Stalled(traffic)) {
    ExpectInput(false);
    OnStalledInput();
  }
}

void Call::OnDone(bool /*ok*/) {
  cancelled_ = cancelled_ || context_.IsCancelled();
  Deactivate();
  if (timer_set_) stall_alarm_.Cancel();
}

void Call::Deactivate() {
  ExpectInput(false);
  if (!std::exchange(active_, false)) return;
  if (slot_) slot_->Release();
  End();
}

void Call::Succeed() {
  status_due_ = true;
  Deactivate();
}

void Call::Fail(const Error& error, bool may_retry) {
  if (!active_) return;
  may_retry_ = may_retry;
  error_ = error;
  status_due_ = true;
  Deactivate();
}

void Call::SendStatus() {
  status_due_ = false;
  // Trailers alone: gRPC's own retries stop once a response has headers.
  context_.AddTrailingMetadata("x-request-id", request_id_);
  grpc::Status status;
  if (error_) {
    status = {CodeOf(error_->reason()), Presentable(error_->what())};
    context_.AddTrailingMetadata("fovea-reason", NameOf(error_->reason()));
    if (IsTransient(error_->reason())) {
      const Seconds delay = backend().stages.admission.RetryDelay();
      context_.AddTrailingMetadata(
          "grpc-retry-pushback-ms",
          std::to_string(may_retry_ ? std::lround(delay.count() * 1000) : -1));
    }
  }
  stream_.Finish(status, Expect(finished_));
}

void Call::Report() const {
  std::optional<Error> error = error_;
  if (cancelled_ && (!error || error->reason() != Reason::kCancelled)) {
    // The caller's own timer usually fires a little before ours.
    const bool late = deadline() < pool::After(Seconds(0.02));
    error = late ? Error(Reason::kDeadlineExceeded, "") : Error(Reason::kCancelled, "");
  }
  const grpc::StatusCode code = error ? CodeOf(error->reason()) : grpc::OK;
  const Seconds duration = Clock::now() - arrival_.value_or(Clock::now());
  backend().metrics.CallEnded(place_.method, NameOf(code), duration);
  Log(code == grpc::INTERNAL ? LogLevel::kError : LogLevel::kInfo, "call ended",
      {{"method", place_.method},
       {"code", NameOf(code)},
       {"milliseconds", duration.count() * 1000},
       {Unit(), successes_},
       {fmt::format("failed_{}", Unit()), failures_},
       {"request_id", request_id_},
       {"traceparent", CheckTraceparent(Header("traceparent"))},
       {"peer", peer_},
       {"cause", error ? error->what() : ""}});
}

}  // namespace fovea::server
