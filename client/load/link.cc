#include "fovea/load/link.h"

#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/support/proto_buffer_reader.h>

#include <array>
#include <deque>
#include <map>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "fovea/client/internal/wire.h"
#include "fovea/core/error.h"
#include "fovea/load/measurement.h"

namespace fovea::load {
namespace {

constexpr auto kTimeoutCheckInterval = std::chrono::milliseconds(50);
// How long a server has to end a stream that has nothing left in it.
constexpr auto kClosingTime = std::chrono::seconds(1);

std::chrono::system_clock::time_point After(Seconds wait) {
  return std::chrono::system_clock::now() + std::chrono::ceil<std::chrono::nanoseconds>(wait);
}

std::string CodeName(int code) {
  static constexpr std::array kNames = {"UNKNOWN",
                                        "CANCELLED",
                                        "UNKNOWN",
                                        "INVALID_ARGUMENT",
                                        "DEADLINE_EXCEEDED",
                                        "NOT_FOUND",
                                        "ALREADY_EXISTS",
                                        "PERMISSION_DENIED",
                                        "RESOURCE_EXHAUSTED",
                                        "FAILED_PRECONDITION",
                                        "ABORTED",
                                        "OUT_OF_RANGE",
                                        "UNIMPLEMENTED",
                                        "INTERNAL",
                                        "UNAVAILABLE",
                                        "DATA_LOSS",
                                        "UNAUTHENTICATED"};
  return static_cast<size_t>(code) < kNames.size() ? kNames[code] : "UNKNOWN";
}

// Serialised messages merge when they are joined, so an id can go in front of shared bytes.
grpc::ByteBuffer Lend(const std::string& message, const std::string& id) {
  v1::ExtractBatchRequest head;
  head.set_id(id);
  const std::array slices = {
      grpc::Slice(head.SerializeAsString()),
      grpc::Slice(message.data(), message.size(), grpc::Slice::STATIC_SLICE)};
  const size_t first = id.empty() ? 1 : 0;
  return {&slices[first], slices.size() - first};
}

}  // namespace

// One gRPC call: an Extract with its image, or an ExtractBatch with any number. It reads and writes
// at once, and asks for its status when both have ended. One thread at a time may call it.
class Link::Call {
 public:
  struct Event {
    Call* call;
    void (Call::*handle)(bool ok);
  };

  // Samples are appended to `finished`.
  Call(grpc::GenericStub& stub, grpc::CompletionQueue& queue, const LinkSettings& settings,
       Clock::time_point due, std::vector<Sample>& finished)
      : settings_(settings), finished_(finished), reader_(settings.method) {
    if (!settings.token.empty()) context_.AddMetadata("authorization", "Bearer " + settings.token);
    if (single()) context_.set_deadline(After(due + settings.timeout - Clock::now()));
    context_.set_initial_metadata_corked(true);  // It leaves with the first write, with no event.
    stream_ = stub.PrepareCall(
        &context_,
        single() ? "/fovea.v1.FeatureService/Extract" : "/fovea.v1.FeatureService/ExtractBatch",
        &queue);
    stream_->StartCall(nullptr);
  }

  bool takes_images() const { return !single() && reading_ && !closing_; }
  bool over() const { return over_; }

  void Add(const Payload& payload, Clock::time_point due) {
    const uint64_t number = images_++;
    unanswered_.emplace(number, Sample{&payload, due});
    const std::string id = single() ? "" : std::to_string(number);
    for (const std::string& message : payload.messages) unwritten_.push_back(Lend(message, id));
    WriteNext();
    if (number == 0) stream_->Read(&response_, &read_);
  }

  // An image of a stream has no deadline of its own. One that is late fails here, and the stream
  // takes no more, but the others that it has keep their time.
  void ExpireLateImages() {
    while (!unanswered_.empty() && IsLate(unanswered_.begin()->second)) {
      auto late = unanswered_.extract(unanswered_.begin());
      late.mapped().error_code = CodeName(grpc::DEADLINE_EXCEEDED);
      late.mapped().error_message = "no answer came within the timeout";
      Report(std::move(late.mapped()));
      expired_below_ = late.key() + 1;
      closing_ = true;
    }
    if (expired_below_ > 0 && unanswered_.empty()) Cancel();
  }

  void Close() {
    if (!unanswered_.empty()) return Cancel();
    if (!takes_images()) return;
    closing_ = true;
    if (!std::exchange(writing_, true)) stream_->WritesDone(&written_);
  }

  void Cancel() {
    closing_ = true;
    context_.TryCancel();
  }

 private:
  bool single() const { return settings_.method == Method::kSingle; }
  bool IsLate(const Sample& sample) const { return Clock::now() > sample.due + settings_.timeout; }

  void WriteNext() {
    if (writing_ || unwritten_.empty()) return;
    writing_ = true;
    grpc::WriteOptions options;
    if (single()) options.set_last_message();
    stream_->Write(unwritten_.front(), options, &written_);
    unwritten_.pop_front();
  }

  void OnWritten(bool ok) {
    writing_ = false;
    if (!reading_) return stream_->Finish(&status_, &ended_);
    if (ok) return WriteNext();
    closing_ = true;
  }

  void OnRead(bool ok) {
    if (!ok) {
      reading_ = false;
      if (!writing_) stream_->Finish(&status_, &ended_);
      return;
    }
    try {
      grpc::ProtoBufferReader bytes(&response_);
      if (std::optional<Answer> answer = reader_.Add(bytes)) Take(*std::move(answer));
    } catch (const Error& error) {
      if (malformed_.empty()) malformed_ = error.what();
      Cancel();
    }
    response_.Clear();
    stream_->Read(&response_, &read_);
  }

  void Take(Answer answer) {
    const uint64_t number = single() ? 0 : client::internal::IndexOf(answer.id);
    if (number < expired_below_) return;
    const auto image = unanswered_.find(number);
    if (image == unanswered_.end() || awaits_status_) {
      throw Error(Reason::kInternal, "an answer is for no image that awaits one");
    }
    Sample& sample = image->second;
    if (answer.error) {
      sample.error_code = CodeName(answer.error->code());
      sample.error_message = answer.error->message();
    }
    sample.answer = std::move(answer);
    awaits_status_ = single();
    if (awaits_status_) return;
    Report(std::move(sample));
    unanswered_.erase(image);
  }

  void OnEnded(bool /*ok*/) {
    over_ = true;
    if (status_.ok() && !awaits_status_) malformed_ = "the call ended without a whole result";
    for (auto& [number, sample] : unanswered_) {
      if (!malformed_.empty()) {
        sample.error_code = kMalformed;
        sample.error_message = malformed_;
      } else if (status_.error_code() == grpc::CANCELLED && IsLate(sample)) {
        sample.error_code = CodeName(grpc::DEADLINE_EXCEEDED);
        sample.error_message = "no answer came within the timeout";
      } else if (!status_.ok()) {
        sample.error_code = CodeName(status_.error_code());
        sample.error_message = status_.error_message();
      }
      Report(std::move(sample));
    }
  }

  void Report(Sample sample) {
    sample.finished = Clock::now();
    finished_.push_back(std::move(sample));
  }

  const LinkSettings& settings_;
  std::vector<Sample>& finished_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
  Event written_ = {this, &Call::OnWritten};
  Event read_ = {this, &Call::OnRead};
  Event ended_ = {this, &Call::OnEnded};

  uint64_t images_ = 0;
  uint64_t expired_below_ = 0;  // Images with lower numbers have had their samples.
  std::map<uint64_t, Sample> unanswered_;
  std::deque<grpc::ByteBuffer> unwritten_;
  grpc::ByteBuffer response_;
  AnswerReader reader_;
  grpc::Status status_;
  std::string malformed_;
  bool writing_ = false;
  bool reading_ = true;
  bool closing_ = false;
  bool awaits_status_ =
      false;  // A single call has its result, which counts only if the call ends well.
  bool over_ = false;
};

class Link::Impl {
 public:
  Impl(std::shared_ptr<grpc::Channel> channel, LinkSettings settings,
       std::function<void(const Sample&)> done)
      : settings_(std::move(settings)), done_(std::move(done)), stub_(std::move(channel)) {}

  void Send(const Payload& payload, Clock::time_point due) {
    const std::lock_guard lock(mutex_);
    if (closed_at_) return;
    if (newest_ == nullptr || !newest_->takes_images()) {
      auto call = std::make_unique<Call>(stub_, queue_, settings_, due, finished_);
      newest_ = call.get();
      calls_.emplace(newest_, std::move(call));
    }
    newest_->Add(payload, due);
  }

  void Stop() {
    {
      const std::lock_guard lock(mutex_);
      closed_at_ = Clock::now();
      for (const auto& [key, call] : calls_) call->Close();
      ShutDownIfIdle();
    }
    poller_.join();
  }

 private:
  void Poll() {
    std::vector<Sample> samples;
    while (true) {
      void* tag = nullptr;
      bool ok = false;
      const auto next = queue_.AsyncNext(&tag, &ok, After(kTimeoutCheckInterval));
      if (next == grpc::CompletionQueue::SHUTDOWN) return;
      {
        const std::lock_guard lock(mutex_);
        if (next == grpc::CompletionQueue::GOT_EVENT) Handle(*static_cast<Call::Event*>(tag), ok);
        CancelLateCalls();
        if (!closed_at_) samples.swap(finished_);
      }
      for (const Sample& sample : samples) done_(sample);
      samples.clear();
    }
  }

  void Handle(Call::Event event, bool ok) {
    (event.call->*event.handle)(ok);
    if (!event.call->over()) return;
    if (newest_ == event.call) newest_ = nullptr;
    calls_.erase(event.call);
    ShutDownIfIdle();
  }

  void CancelLateCalls() {
    if (closed_at_ && Clock::now() > *closed_at_ + kClosingTime) {
      for (const auto& [key, call] : calls_) call->Cancel();
    } else if (settings_.method == Method::kBatch) {
      for (const auto& [key, call] : calls_) call->ExpireLateImages();
    }
  }

  void ShutDownIfIdle() {
    if (closed_at_ && calls_.empty()) queue_.Shutdown();
  }

  const LinkSettings settings_;
  const std::function<void(const Sample&)> done_;
  grpc::GenericStub stub_;
  grpc::CompletionQueue queue_;

  std::mutex mutex_;
  std::map<const Call*, std::unique_ptr<Call>> calls_;
  Call* newest_ = nullptr;
  std::vector<Sample> finished_;
  std::optional<Clock::time_point> closed_at_;
  std::thread poller_{[this] { Poll(); }};
};

Link::Link(std::shared_ptr<grpc::Channel> channel, LinkSettings settings,
           std::function<void(Link&, const Sample&)> done)
    : impl_(std::make_unique<Impl>(
          std::move(channel), std::move(settings),
          [this, done = std::move(done)](const Sample& sample) { done(*this, sample); })) {}

Link::~Link() { impl_->Stop(); }

void Link::Send(const Payload& payload, Clock::time_point due) { impl_->Send(payload, due); }

void Connect(grpc::Channel& channel, Seconds timeout) { channel.WaitForConnected(After(timeout)); }

}  // namespace fovea::load
