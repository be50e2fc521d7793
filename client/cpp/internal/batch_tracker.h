#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>

#include "fovea/client/batch.h"
#include "fovea/client/internal/retry.h"
#include "fovea/v1/service.pb.h"

namespace fovea::client::internal {

class Peer;

// Where each image of a batch stands: waiting to be sent, sent, or answered and waiting for the
// caller. It keeps a request until it is answered, bounds the batch's memory, and gives each image
// one outcome. Any thread may call it; after Cancel or Fail nothing waits.
class BatchTracker {
 public:
  struct StreamId {
    size_t number = 0;
    const Peer* server = nullptr;

    bool operator==(const StreamId&) const = default;
  };

  struct Work {
    size_t index = 0;
    std::shared_ptr<const v1::ExtractBatchRequest> message;
  };

  BatchTracker(const BatchLimits& limits, RetrySettings retry)
      : limits_(limits), retry_(std::move(retry)) {}

  // For the loader.
  bool WaitForRoom();
  void Add(size_t index, v1::ExtractBatchRequest message);
  void AddFailed(size_t index, const Error& error);
  void Close();  // Nothing more will be added.

  // No stream is given more than an even share of the unanswered images.
  void ShareAmong(size_t streams);

  // For a stream. Waits for an image that no stream has, or returns false once all are answered.
  bool WaitForWork();
  // Nothing if the stream is to end. A suspect has its server to itself, and ends any stream whose
  // server was last `checked` before the latest loss, since that may be dead too.
  std::optional<Work> TakeWork(StreamId stream, const std::stop_token& stream_over,
                               Clock::time_point checked);
  bool AwaitsAnswers(StreamId stream) const;
  // Whether it awaits answers, or an image is waiting to be sent.
  bool HasWork(StreamId stream) const;
  // Waits while the caller is behind. Throws Error(kInternal) unless the image is awaiting an
  // answer from this stream.
  void Answer(StreamId stream, Outcome outcome);
  // Each fails an image that is not to be sent again. The second returns whether there were any.
  void Resend(StreamId stream, size_t index, const TransientError& cause);
  bool ResendUnanswered(StreamId stream, const TransientError& cause);

  // For the caller.
  std::optional<Outcome> Next();
  void Cancel();

  // Next rethrows `failure` once it has returned the outcomes that there are.
  void Fail(std::exception_ptr failure);
  void FailIfThrows(const std::function<void()>& work);
  bool IsOver() const;  // Every image is answered, or the batch has stopped.
  std::stop_token stopped() const { return stop_.get_token(); }

 private:
  struct Job {
    std::shared_ptr<const v1::ExtractBatchRequest> message;
    size_t bytes = 0;
    std::optional<StreamId> stream;  // The one that it was sent on.
    Backoff backoff;
    Suspicion suspicion;
    Clock::time_point not_before;
  };
  // Whether a failure uses up one of an image's retries, and who does the waiting.
  enum class Payment { kNone, kRetry, kRetryAndWait };
  using Jobs = std::map<size_t, Job>;

  // These need the mutex.
  bool AllAnswered() const { return closed_ && jobs_.empty(); }
  size_t CountOn(std::optional<StreamId> stream) const;
  Jobs::iterator FindSent(StreamId stream, size_t index);
  void Settle(Jobs::iterator job, Outcome outcome);
  bool MayGo(const Job& job, StreamId stream) const;
  void Requeue(Jobs::iterator job, const TransientError& cause, Payment payment);

  const BatchLimits limits_;
  const RetrySettings retry_;
  std::stop_source stop_;

  mutable std::mutex mutex_;
  std::condition_variable_any room_changed_;      // An outcome was made or taken.
  std::condition_variable_any work_changed_;      // A job can be sent, or none is left.
  std::condition_variable_any outcomes_changed_;  // There is an outcome, or there will be no more.
  Jobs jobs_;
  std::deque<Outcome> outcomes_;
  Clock::time_point last_loss_;
  size_t streams_ = 1;
  size_t request_bytes_ = 0;
  size_t result_bytes_ = 0;
  bool closed_ = false;
  bool cancelled_ = false;
  std::exception_ptr failure_;
};

}  // namespace fovea::client::internal
