// A batch is three threads around a Ledger: one loads requests, one writes them to a stream, and
// one reads the answers and opens a new stream when that one breaks.
#include "fovea/client/batch.h"

#include <exception>
#include <stop_token>
#include <thread>
#include <utility>

#include "fovea/client/internal/connection.h"
#include "fovea/client/internal/ledger.h"
#include "fovea/client/internal/retry.h"
#include "fovea/client/internal/wire.h"

namespace fovea::client {

using internal::BatchStream;
using internal::Call;
using internal::Connection;
using internal::Ledger;
using internal::Retrier;
using internal::TransientError;

class Batch::Impl {
 public:
  Impl(std::shared_ptr<Connection> connection, RequestSource source, const BatchLimits& limits,
       const Call& call)
      : connection_(std::move(connection)),
        source_(std::move(source)),
        ledger_(limits, connection_->settings().retry),
        call_{call.deadline, ledger_.stopped()},
        loader_([this] { StopOnFailure([this] { Load(); }); }),
        receiver_([this] { StopOnFailure([this] { RunStreams(); }); }) {}

  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  ~Impl() { ledger_.Cancel(); }

  Ledger& ledger() { return ledger_; }

 private:
  void StopOnFailure(const std::function<void()>& work) {
    try {
      work();
    } catch (...) {
      ledger_.Fail(std::current_exception());
    }
  }

  void Load() {
    for (size_t index = 0; ledger_.WaitForRoom(); ++index) {
      try {
        std::optional<Request> request = source_(index);
        if (!request) break;
        ledger_.Add(index, internal::ToBatchMessage(index, *std::move(request)));
      } catch (const Error& error) {
        ledger_.AddFailed(index, error);
      } catch (const std::exception& error) {
        ledger_.AddFailed(index, Error(Reason::kInvalidRequest, error.what()));
      }
    }
    ledger_.Close();
  }

  void RunStreams() {
    Retrier retrier(connection_->settings().retry, call_);
    while (ledger_.WaitForWork()) {
      try {
        RunStream(retrier);
      } catch (const TransientError& error) {
        // A server may close an idle stream; that is no failure.
        if (!ledger_.HasWork()) continue;
        retrier.WaitOrGiveUp(error);
        ledger_.ResendUnanswered(error);
      }
    }
  }

  void RunStream(Retrier& retrier) {
    const size_t max_message_bytes = connection_->MaxMessageBytes(call_);
    const std::unique_ptr<BatchStream> stream = connection_->OpenBatch(call_);
    {
      const std::jthread sender([&](const std::stop_token& stream_over) {
        StopOnFailure([&] { Send(*stream, max_message_bytes, stream_over); });
      });
      try {
        Receive(*stream, retrier);
      } catch (...) {
        stream->Cancel();  // Or the sender may never return from a write.
        throw;
      }
    }
    stream->Finish();
    if (ledger_.HasWork()) {
      throw TransientError(Reason::kUnavailable, "the server closed the stream without answering");
    }
  }

  void Send(BatchStream& stream, size_t max_message_bytes, const std::stop_token& stream_over) {
    const auto write = [&](const v1::ExtractBatchRequest& message) {
      return stream.Write(message);
    };
    while (const std::optional<Ledger::Work> work = ledger_.TakeWork(stream_over)) {
      try {
        if (!internal::WriteInChunks(*work->message, max_message_bytes, write)) return;
      } catch (const Error& error) {
        ledger_.Answer({.index = work->index, .error = error});
      }
    }
    stream.CloseWrites();
  }

  void Receive(BatchStream& stream, Retrier& retrier) {
    internal::ResultAssembler assembler;
    v1::ExtractBatchResponse response;
    while (stream.Read(response)) {
      const size_t index = internal::IndexOf(response.id());
      if (response.has_error()) {
        Refuse(index, response.error());
        retrier.Reset();
      } else if (std::optional<Result> result = assembler.Add(response)) {
        ledger_.Answer({.index = index, .result = *std::move(result)});
        retrier.Reset();
      }
    }
  }

  void Refuse(size_t index, const v1::Error& error) {
    try {
      internal::Throw(error);
    } catch (const TransientError& transient) {
      ledger_.Resend(index, transient);
    } catch (const Error& lasting) {
      ledger_.Answer({.index = index, .error = lasting});
    }
  }

  std::shared_ptr<Connection> connection_;
  RequestSource source_;
  Ledger ledger_;
  Call call_;
  std::jthread loader_;
  std::jthread receiver_;
};

Batch::Batch(std::shared_ptr<Connection> connection, RequestSource source,
             const BatchLimits& limits, const Call& call)
    : impl_(std::make_unique<Impl>(std::move(connection), std::move(source), limits, call)) {}

Batch::Batch(Batch&&) noexcept = default;
Batch& Batch::operator=(Batch&&) noexcept = default;
Batch::~Batch() = default;

std::optional<Outcome> Batch::Next() { return impl_->ledger().Next(); }

void Batch::Cancel() { impl_->ledger().Cancel(); }

}  // namespace fovea::client
