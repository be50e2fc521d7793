#include <utility>

#include "fovea/pipeline/extract_session.h"
#include "fovea/rpc/methods.h"
#include "fovea/rpc/requests.h"
#include "fovea/rpc/responses.h"
#include "fovea/rpc/stream_call.h"
#include "fovea/telemetry/log.h"

namespace fovea::server {
namespace {

// A call that has a session, and writes its outcomes.
class SessionCall : public Call {
 public:
  using Call::Call;

 protected:
  void Open(Session::Kind kind) {
    session_ =
        std::make_unique<ExtractSession>(backend().stages, kind, deadline(), [this] { Wake(); });
  }

  void End() override {
    session_.reset();
    response_.reset();
  }

  ExtractSession& session() { return *session_; }

  // Passes a message through shared memory, if it can.
  virtual bool Share(const grpc::ByteBuffer& /*message*/) { return false; }

  // Writes more of the response in hand. False once all of it has been sent, or if there is none.
  bool KeepSending() {
    if (writing()) return true;
    if (!response_) return false;
    while (!response_->finished()) {
      session().NoteReading();
      const grpc::ByteBuffer message = response_->NextMessage();
      if (Share(message)) continue;
      Write(message);
      return true;
    }
    Record(response_->outcome());
    response_.reset();
    return false;
  }

  // False if all of it has been sent already.
  bool Send(Outcome outcome, Response::Envelope envelope) {
    const Seconds delay = outcome.error ? backend().stages.admission.RetryDelay() : Seconds();
    sending_since_ = Clock::now();
    response_.emplace(std::move(outcome), envelope, delay);
    return KeepSending();
  }

  void Record(const Outcome& outcome) {
    CountAnswer(!outcome.error);
    if (!outcome.error) {
      return backend().metrics.ImageSucceeded(outcome, Clock::now() - sending_since_);
    }
    const Reason reason = outcome.error->reason();
    backend().metrics.ImageFailed(NameOf(reason));
    if (outcome.id.empty() && reason != Reason::kInternal) return;  // The call's line has it all.
    Log(reason == Reason::kInternal ? LogLevel::kError : LogLevel::kInfo, "image failed",
        {{"request_id", request_id()},
         {"id", outcome.id},
         {"reason", NameOf(reason)},
         {"cause", outcome.error->what()}});
  }

 private:
  std::unique_ptr<ExtractSession> session_;
  std::optional<Response> response_;
  Clock::time_point sending_since_;
};

class ExtractCall : public SessionCall {
 public:
  using SessionCall::SessionCall;

 private:
  void Begin() override {
    Open(Session::Kind::kSingle);
    if (const std::string_view header = Header(SharedMemory::kHeader); !header.empty()) {
      const std::optional<SharedMemory>& memory = backend().shared_memory;
      if (!memory) throw Error(Reason::kInvalidRequest, "this server has no --shared-memory-fd");
      shared_ = memory->Find(header);
    }
    if (backend().stages.admission.usage().full) return session().Refuse("", Overloaded());
    ExpectInput(true);
    Read();
  }

  void OnMessage(grpc::ByteBuffer& message) override {
    ExpectInput(false);
    FeedExtract(message, shared_.pixels, backend().settings.max_message_bytes, session());
  }

  bool Share(const grpc::ByteBuffer& message) override {
    std::optional<SharedMemory>& memory = backend().shared_memory;
    return memory && memory->Append(shared_, message);
  }

  void OnEndOfInput() override { Fail({Reason::kInvalidRequest, "the call has no request"}); }

  void Proceed() override {
    if (session().must_give_way()) return CutOff();
    session().Advance();
    if (KeepSending()) return;
    if (answered_) return Succeed();
    std::optional<Outcome> outcome = session().Next();
    if (!outcome) return;
    answered_ = true;
    if (const std::optional<Error> error = outcome->error) {
      Record(*outcome);
      return Fail(*error, /*may_retry=*/!outcome->blamed);
    }
    if (!Send(std::move(*outcome), Response::Envelope::kExtract)) Succeed();
  }

  SharedMemory::Slot shared_;  // Empty unless the caller has named one.
  bool answered_ = false;
};

class BatchCall : public StreamCall<SessionCall> {
 public:
  using StreamCall::StreamCall;

 private:
  void Begin() override { Open(Session::Kind::kStream); }

  void Feed(grpc::ByteBuffer& message) override {
    FeedBatch(message, backend().settings.max_message_bytes, session());
  }

  bool KeepAnswering() override {
    if (KeepSending()) return true;
    std::optional<Outcome> outcome = session().Next();
    if (!outcome) return false;
    Send(std::move(*outcome), Response::Envelope::kBatch);
    return true;
  }
};

}  // namespace

std::unique_ptr<Call> MakeExtractCall(const Call::Place& place) {
  return std::make_unique<ExtractCall>(place);
}

std::unique_ptr<Call> MakeBatchCall(const Call::Place& place) {
  return std::make_unique<BatchCall>(place);
}

}  // namespace fovea::server
