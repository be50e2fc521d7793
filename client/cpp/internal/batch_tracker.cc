#include "fovea/client/internal/batch_tracker.h"

#include <algorithm>
#include <utility>

namespace fovea::client::internal {
namespace {

size_t BytesOf(const Outcome& outcome) {
  const Features& features = outcome.result.features;
  return features.keypoints.size_bytes() + features.octaves.size_bytes() +
         features.class_ids.size_bytes() + features.source_indices.size_bytes() +
         features.affine_frames.size_bytes() + features.descriptors.size_bytes();
}

}  // namespace

bool BatchTracker::WaitForRoom() {
  std::unique_lock lock(mutex_);
  room_changed_.wait(lock, stopped(), [&] {
    const size_t images = jobs_.size() + outcomes_.size();
    return images == 0 || (images < limits_.max_images && request_bytes_ < limits_.max_bytes);
  });
  return !stop_.stop_requested();
}

void BatchTracker::Add(size_t index, v1::ExtractBatchRequest message) {
  const size_t bytes = message.ByteSizeLong();
  Job job = {std::make_shared<const v1::ExtractBatchRequest>(std::move(message)), bytes};
  const std::lock_guard lock(mutex_);
  jobs_.emplace(index, std::move(job));
  request_bytes_ += bytes;
  work_changed_.notify_all();
}

void BatchTracker::AddFailed(size_t index, const Error& error) {
  const std::lock_guard lock(mutex_);
  outcomes_.push_back({.index = index, .error = error});
  outcomes_changed_.notify_one();
}

void BatchTracker::Close() {
  const std::lock_guard lock(mutex_);
  if (stop_.stop_requested()) return;  // The source was cut short, so the batch is not complete.
  closed_ = true;
  work_changed_.notify_all();
  outcomes_changed_.notify_all();
}

void BatchTracker::ShareAmong(size_t streams) {
  const std::lock_guard lock(mutex_);
  streams_ = streams;
  work_changed_.notify_all();
}

bool BatchTracker::WaitForWork() {
  std::unique_lock lock(mutex_);
  work_changed_.wait(lock, stopped(), [&] { return AllAnswered() || CountOn(std::nullopt) > 0; });
  return !stop_.stop_requested() && !jobs_.empty();
}

bool BatchTracker::AwaitsAnswers(StreamId stream) const {
  const std::lock_guard lock(mutex_);
  return CountOn(stream) > 0;
}

bool BatchTracker::HasWork(StreamId stream) const {
  const std::lock_guard lock(mutex_);
  return CountOn(stream) + CountOn(std::nullopt) > 0;
}

std::optional<BatchTracker::Work> BatchTracker::TakeWork(StreamId stream,
                                                         const std::stop_token& stream_over,
                                                         Clock::time_point checked) {
  const auto earliest = [&] {
    auto best = jobs_.end();
    if (CountOn(stream) * streams_ >= jobs_.size()) return best;
    for (auto job = jobs_.begin(); job != jobs_.end(); ++job) {
      if (job->second.stream) continue;
      if (job->second.not_before <= Clock::now()) return job;
      if (best == jobs_.end() || job->second.not_before < best->second.not_before) best = job;
    }
    return best;
  };

  std::unique_lock lock(mutex_);
  while (!AllAnswered() && !stream_over.stop_requested()) {
    const auto job = earliest();
    const auto news = [&] { return AllAnswered() || earliest() != job; };
    if (job == jobs_.end()) {
      work_changed_.wait(lock, stream_over, news);
    } else if (const Clock::time_point due = job->second.not_before; due > Clock::now()) {
      work_changed_.wait_until(lock, stream_over, due, news);
    } else if (job->second.suspicion.is_suspect() && checked < last_loss_) {
      break;
    } else if (!MayGo(job->second, stream)) {
      // Those after a suspect wait too, or its server would never be free for it.
      work_changed_.wait(lock, stream_over, [&] { return news() || MayGo(job->second, stream); });
    } else {
      job->second.stream = stream;
      return Work{job->first, job->second.message};
    }
  }
  return std::nullopt;
}

void BatchTracker::Answer(StreamId stream, Outcome outcome) {
  std::unique_lock lock(mutex_);
  room_changed_.wait(lock, stopped(),
                     [&] { return outcomes_.empty() || result_bytes_ < limits_.max_bytes; });
  const auto job = FindSent(stream, outcome.index);
  outcome.result.keypoints_supplied = job->second.message->request().has_keypoints();
  Settle(job, std::move(outcome));
}

void BatchTracker::Resend(StreamId stream, size_t index, const TransientError& cause) {
  const std::lock_guard lock(mutex_);
  Requeue(FindSent(stream, index), cause, Payment::kRetryAndWait);
}

bool BatchTracker::ResendUnanswered(StreamId stream, const TransientError& cause) {
  const std::lock_guard lock(mutex_);
  bool had_any = false;
  for (auto next = jobs_.begin(); next != jobs_.end();) {
    const auto job = next++;
    if (job->second.stream != stream) continue;
    // An image that ends every stream soon becomes the oldest, so only the oldest pays.
    Requeue(job, cause, had_any || cause.is_overload() ? Payment::kNone : Payment::kRetry);
    had_any = true;
  }
  if (had_any && cause.is_loss()) last_loss_ = Clock::now();
  return had_any;
}

std::optional<Outcome> BatchTracker::Next() {
  std::unique_lock lock(mutex_);
  outcomes_changed_.wait(lock, stopped(), [&] { return !outcomes_.empty() || AllAnswered(); });
  if (cancelled_) return std::nullopt;
  if (outcomes_.empty()) {
    if (failure_ && !AllAnswered()) std::rethrow_exception(failure_);
    return std::nullopt;
  }
  Outcome outcome = std::move(outcomes_.front());
  outcomes_.pop_front();
  result_bytes_ -= BytesOf(outcome);
  room_changed_.notify_all();
  return outcome;
}

void BatchTracker::Cancel() {
  {
    const std::lock_guard lock(mutex_);
    cancelled_ = true;
  }
  stop_.request_stop();
}

void BatchTracker::Fail(std::exception_ptr failure) {
  {
    const std::lock_guard lock(mutex_);
    if (!failure_) failure_ = std::move(failure);
  }
  stop_.request_stop();
}

void BatchTracker::FailIfThrows(const std::function<void()>& work) {
  try {
    work();
  } catch (...) {
    Fail(std::current_exception());
  }
}

bool BatchTracker::IsOver() const {
  const std::lock_guard lock(mutex_);
  return AllAnswered() || stop_.stop_requested();
}

size_t BatchTracker::CountOn(std::optional<StreamId> stream) const {
  return std::ranges::count_if(jobs_, [&](const auto& job) { return job.second.stream == stream; });
}

BatchTracker::Jobs::iterator BatchTracker::FindSent(StreamId stream, size_t index) {
  const auto job = jobs_.find(index);
  if (job == jobs_.end() || job->second.stream != stream) {
    throw Error(Reason::kInternal, "the server answered an image that was not awaiting an answer");
  }
  return job;
}

void BatchTracker::Settle(Jobs::iterator job, Outcome outcome) {
  request_bytes_ -= job->second.bytes;
  jobs_.erase(job);
  result_bytes_ += BytesOf(outcome);
  outcomes_.push_back(std::move(outcome));
  room_changed_.notify_all();
  outcomes_changed_.notify_one();
  work_changed_.notify_all();
  if (AllAnswered()) outcomes_changed_.notify_all();
}

bool BatchTracker::MayGo(const Job& job, StreamId stream) const {
  return std::ranges::none_of(jobs_, [&](const auto& entry) {
    const Job& other = entry.second;
    return other.stream && other.stream->server == stream.server &&
           (job.suspicion.is_suspect() || other.suspicion.is_suspect());
  });
}

void BatchTracker::Requeue(Jobs::iterator job, const TransientError& cause, Payment payment) {
  Job& state = job->second;
  std::optional<Error> last_word = state.suspicion.Add(cause);
  if (!last_word && payment != Payment::kNone) {
    const std::optional<milliseconds> delay = state.backoff.After(cause, retry_);
    if (!delay) last_word = GiveUp(cause, state.backoff.retries());
    if (delay && payment == Payment::kRetryAndWait) state.not_before = Clock::now() + *delay;
  }
  if (last_word) return Settle(job, {.index = job->first, .error = std::move(last_word)});
  state.stream.reset();
  work_changed_.notify_all();
}

}  // namespace fovea::client::internal
