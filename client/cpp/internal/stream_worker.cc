#include "fovea/client/internal/stream_worker.h"

#include <utility>

#include "fovea/client/internal/wire.h"

namespace fovea::client::internal {
namespace {

constexpr auto kStreamLife = std::chrono::seconds(5);

}  // namespace

StreamWorker::StreamWorker(std::shared_ptr<Peer> peer, Role role, BatchTracker& tracker,
                           const Call& call, GaveUp gave_up)
    : peer_(std::move(peer)),
      role_(role),
      tracker_(tracker),
      call_(call),
      gave_up_(std::move(gave_up)),
      retrier_(ReportingRetries(), call),
      thread_([this] {
        tracker_.FailIfThrows([this] { Run(); });
        has_ended_ = true;
      }) {}

RetrySettings StreamWorker::ReportingRetries() {
  RetrySettings settings = peer_->settings().retry;
  if (!settings.on_retry) return settings;
  settings.on_retry = [this, report = settings.on_retry](const Error& cause, milliseconds delay) {
    if (role_.speaks_for_server || lost_images_)
      tracker_.FailIfThrows([&] { report(cause, delay); });
  };
  return settings;
}

void StreamWorker::Run() {
  while (tracker_.WaitForWork()) {
    try {
      RunStream();
      continue;
    } catch (const TransientError& error) {
      Recover(error, &error);
    } catch (const Error& error) {
      if (error.reason() != Reason::kUnavailable) throw;  // Another server would say the same.
      Recover(error, nullptr);
    }
    if (!listed_) return;
  }
}

void StreamWorker::Recover(const Error& error, const TransientError* transient) {
  // A server may close an idle stream; that is no failure.
  if (call_.cancelled.stop_requested() || !tracker_.HasWork(role_.id)) return;
  lost_images_ = tracker_.ResendUnanswered(
      role_.id, transient != nullptr ? *transient : TransientError(error.reason(), error.what()));
  if (!listed_ || !tracker_.HasWork(role_.id)) return;
  if (transient != nullptr && transient->is_overload()) has_given_up_ = false;  // It is back.
  if (!has_given_up_) {
    try {
      if (transient == nullptr) throw Error(error);
      return retrier_.WaitOrGiveUp(*transient);
    } catch (const Error& last_word) {
      if (call_.cancelled.stop_requested()) return;
      has_given_up_ = true;
      gave_up_(last_word, true);
    }
  } else {
    gave_up_(error, false);
  }
  Sleep(peer_->settings().retry.max_delay, call_.cancelled);
}

void StreamWorker::RunStream() {
  const Clock::time_point checked = Clock::now();
  // Asked each time, so that no image becomes a suspect on a connection that was dead already.
  const size_t max_message_bytes = peer_->GetCapabilities(call_).limits().max_message_bytes();
  const std::unique_ptr<BatchStream> stream = peer_->OpenBatch(call_);
  bool renewed = false;
  {
    const std::jthread sender([&](const std::stop_token& stream_over) {
      tracker_.FailIfThrows(
          [&] { renewed = Send(*stream, max_message_bytes, checked, stream_over); });
    });
    try {
      Receive(*stream);
    } catch (...) {
      stream->Cancel();  // Or the sender may never return from a write.
      throw;
    }
  }
  stream->Finish();
  if (renewed ? tracker_.AwaitsAnswers(role_.id) : tracker_.HasWork(role_.id)) {
    throw TransientError(Reason::kUnavailable, "the server closed the stream without answering");
  }
}

bool StreamWorker::Send(BatchStream& stream, size_t max_message_bytes, Clock::time_point checked,
                        const std::stop_token& stream_over) {
  const auto write = [&](const v1::ExtractBatchRequest& message) { return stream.Write(message); };
  const Clock::time_point renewal = Clock::now() + kStreamLife;
  while (const auto work = tracker_.TakeWork(role_.id, stream_over, checked)) {
    try {
      if (!WriteInChunks(*work->message, max_message_bytes, write)) return false;
    } catch (const Error& error) {
      tracker_.Answer(role_.id, {.index = work->index, .error = error});
    }
    if (role_.renews_streams && Clock::now() >= renewal) break;
  }
  const bool is_our_choice = !stream_over.stop_requested();
  stream.CloseWrites();
  return is_our_choice;
}

void StreamWorker::Receive(BatchStream& stream) {
  ResultAssembler assembler;
  v1::ExtractBatchResponse response;
  while (stream.Read(response)) {
    const size_t index = IndexOf(response.id());
    if (response.has_error()) {
      Refuse(index, response.error());
    } else if (std::optional<Result> result = assembler.Add(response)) {
      tracker_.Answer(role_.id, {.index = index, .result = *std::move(result)});
    } else {
      continue;
    }
    retrier_.Reset();
    has_given_up_ = false;
  }
}

void StreamWorker::Refuse(size_t index, const v1::Error& error) {
  try {
    Throw(error);
  } catch (const TransientError& transient) {
    tracker_.Resend(role_.id, index, transient);
  } catch (const Error& lasting) {
    tracker_.Answer(role_.id, {.index = index, .error = lasting});
  }
}

}  // namespace fovea::client::internal
