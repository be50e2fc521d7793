#pragma once

#include <grpcpp/alarm.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/async_stream.h>

#include <atomic>
#include <functional>
#include <optional>
#include <string>

#include "fovea/pipeline/stages.h"
#include "fovea/rpc/access.h"
#include "fovea/rpc/occupancy.h"
#include "fovea/rpc/receive_quota.h"
#include "fovea/rpc/settings.h"
#include "fovea/rpc/shared_memory.h"
#include "fovea/rpc/stall_watch.h"
#include "fovea/telemetry/metrics.h"

namespace fovea::server {

// What all calls share.
struct Backend {
  const RpcSettings settings;
  Stages& stages;
  Metrics& metrics;
  ReceiveQuota receive_quota;
  std::optional<Tokens> tokens;
  std::optional<SharedMemory> shared_memory;
  Occupancy occupancy{settings, metrics};
  std::atomic<bool> draining = false;
  std::atomic<size_t> open_calls = 0;
};

// Every tag on a completion queue points to one of these.
using Handler = std::function<void(bool ok)>;

// What calls have in common: access, the status, logs and metrics, and one read and one write at a
// time. On the wire every call is a stream each way, and treating it so lets the server refuse one
// before its request is buffered.
//
// All of a call runs on its completion queue's thread, except Wake. Nothing here may block.
class Call {
 public:
  using Stream = grpc::ServerAsyncReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer>;

  struct Place {
    Backend& backend;
    grpc::ServerCompletionQueue& queue;
    std::string method;
    std::function<void()> on_arrival;  // A caller has come, so another Call must wait for the next.
    std::function<void(Call&)> on_end;  // It destroys the call.
  };

  explicit Call(const Place& place);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  virtual ~Call() = default;

  // Waits for a caller, by passing what gRPC needs to `request`.
  void Await(const std::function<void(grpc::ServerContext*, Stream*, void* tag)>& request);

  // Asks for Proceed. Any thread may call it, but only between Begin and End.
  void Wake();

  bool active() const { return active_; }

 protected:
  // Begin and End bracket the rest. Proceed follows each event, and starts whatever is due.
  virtual void Begin() {}
  virtual void End() {}
  virtual void Proceed() = 0;
  virtual void OnMessage(grpc::ByteBuffer& /*message*/) {}
  virtual void OnEndOfInput() {}
  // The caller has sent too little for too long. By default the call fails.
  virtual void OnStalledInput();
  // The caller's token has been revoked since the call began. By default the call fails.
  virtual void OnRevoked(const Error& error) { Fail(error); }
  // Whether the input that it expects is new work. If so it is idle, and may have to give way.
  virtual bool AwaitsWork() const { return true; }

  void Read();
  void Write(const grpc::ByteBuffer& message);
  // These wait for a write in progress.
  void Succeed();
  // Without `may_retry`, the caller is told not to send the request again, whatever the error.
  void Fail(const Error& error, bool may_retry = true);

  // Cuts off a caller that does not read, since no status can get past the message that is stuck.
  void CutOff();

  // Starts or restarts the stall timeout for input, or stops it.
  void ExpectInput(bool expected);

  bool reading() const { return reading_; }
  bool writing() const { return write_watch_.has_value(); }
  Backend& backend() const { return place_.backend; }
  Clock::time_point deadline() const;
  std::string_view Header(std::string_view name) const;
  const std::string& request_id() const { return request_id_; }
  void CountAnswer(bool succeeded) { ++(succeeded ? successes_ : failures_); }
  // What it answers, for logs and messages.
  virtual std::string_view Unit() const { return "images"; }

 private:
  static constexpr Clock::time_point kNever = Clock::time_point::max();

  Handler Handle(void (Call::*step)(bool));
  void* Expect(Handler& handler);
  void OnArrival(bool ok);
  void OnRead(bool ok);
  void OnWritten(bool ok);
  void OnWoken(bool ok);
  void OnTimer(bool ok);
  void OnDone(bool ok);
  void OnFinished(bool /*ok*/) {}

  bool Authorized() const;
  bool StillAuthorized();
  void AfterEvent();
  void Deactivate();
  void SendStatus();
  void Report() const;

  const Place& place_;
  grpc::ServerContext context_;
  Stream stream_{&context_};
  grpc::ByteBuffer incoming_;
  grpc::Alarm wake_alarm_;
  grpc::Alarm stall_alarm_;
  Handler arrived_ = Handle(&Call::OnArrival);
  Handler read_ = Handle(&Call::OnRead);
  Handler written_ = Handle(&Call::OnWritten);
  Handler woken_ = Handle(&Call::OnWoken);
  Handler timer_ = Handle(&Call::OnTimer);
  Handler done_ = Handle(&Call::OnDone);
  Handler finished_ = Handle(&Call::OnFinished);

  std::atomic<int> pending_ = 0;  // Tags that the queue has yet to give back.
  std::atomic<bool> wake_pending_ = false;
  bool active_ = false;
  bool reading_ = false;
  bool timer_set_ = false;
  bool status_due_ = false;
  bool cancelled_ = false;
  bool may_retry_ = true;
  std::optional<Occupancy::Slot> slot_;
  std::optional<StallWatch> input_watch_;
  std::optional<StallWatch> write_watch_;

  std::optional<Clock::time_point> arrival_;
  std::string request_id_;
  std::string peer_;
  std::optional<Error> error_;
  uint64_t successes_ = 0;
  uint64_t failures_ = 0;
};

}  // namespace fovea::server
