#include "fovea/client/internal/pair_stream.h"

#include <fmt/core.h>

#include <algorithm>
#include <future>
#include <map>
#include <utility>

#include "fovea/client/internal/wire.h"

namespace fovea::client::internal {
namespace {

// The window grows while answers come within kLongestWait, and shrinks otherwise. So a GPU has full
// batches for every lane, while a slow server holds little that a faster one could be doing.
constexpr size_t kLeastWindow = 32;
constexpr size_t kMostWindow = 1024;
constexpr auto kLongestWait = std::chrono::seconds(1);

// A full window is filled again from here, so that pairs go in bursts.
size_t LowWater(size_t window) { return window - window / 8; }

}  // namespace

MatchSet SetLoader::Load(size_t index, const v1::Limits& limits) {
  const auto remember = [&](const Error& error) {
    const std::lock_guard lock(mutex_);
    return failures_.try_emplace(index, error).first->second;
  };
  try {
    MatchSet set = source_(index);
    Validate(set.descriptors, set.descriptors);
    if (needs_views_) {
      Validate(set.view, set.descriptors.size());
    } else {
      set.view = {};
    }
    HeldBytes(set, limits);
    return set;
  } catch (const Error& error) {
    throw remember(error);
  } catch (const std::exception& error) {
    throw remember({Reason::kInvalidRequest, error.what()});
  }
}

void SetLoader::RethrowFailure(size_t index) {
  const std::lock_guard lock(mutex_);
  if (const auto found = failures_.find(index); found != failures_.end()) {
    throw Error(found->second);
  }
}

PairStream::PairStream(MatchWork& work, MatchStream& stream, const v1::Limits& limits,
                       uint64_t room_bytes, std::function<void()> on_answer)
    : work_(work),
      stream_(stream),
      limits_(limits),
      room_bytes_(room_bytes),
      on_answer_(std::move(on_answer)),
      writer_(stream, work.options, limits),
      window_(kLeastWindow) {}

void PairStream::Run() {
  std::exception_ptr failure;
  std::optional<TransientError> cause;
  try {
    Converse();
    stream_.Finish();
  } catch (const TransientError& error) {
    cause = error;
  } catch (...) {
    failure = std::current_exception();
  }
  std::multimap<Clock::time_point, PendingPair> unanswered;
  for (const auto& [index, sent] : in_flight_) unanswered.emplace(sent.time, sent.pair);
  std::vector<PendingPair> left = std::move(refused_);
  for (auto& [time, pair] : unanswered) {
    if (std::optional<Error> last_word = cause ? pair.suspicion.Add(*cause) : std::nullopt) {
      NoteAnswer();
      Fail(pair, *std::move(last_word));
    } else {
      left.push_back(pair);
    }
  }
  if (in_hand_) left.push_back(*in_hand_);
  const bool has_left_pairs = work_.tracker.Leave(this, left);

  if (failure) std::rethrow_exception(failure);
  // A server may close a stream that is idle; that is no failure.
  if (!has_left_pairs && (has_answered_ || !cause)) return;
  throw cause.value_or(refusal_.value_or(
      TransientError(Reason::kUnavailable, "the server closed the stream without answering")));
}

void PairStream::Converse() {
  std::future<void> sender = std::async(std::launch::async, [&] {
    try {
      Send();
    } catch (...) {
      stream_.Cancel();
      throw;
    }
  });
  try {
    Receive();
  } catch (...) {
    sending_over_.request_stop();
    stream_.Cancel();  // Or the sender may never return from a write.
    throw;
  }
  sending_over_.request_stop();
  sender.get();
}

void PairStream::Send() {
  PairTracker& tracker = work_.tracker;
  while (writer_.is_open() && !in_hand_) {
    std::vector<SetPair> block = tracker.TakeBlock(this, sending_over_.get_token());
    if (block.empty()) break;
    SetPlan plan(std::move(block), room_bytes_, limits_.max_held_sets());
    while ((in_hand_ = tracker.TakePair(this)) && WaitForTurn(in_hand_->suspicion.is_suspect())) {
      SendPair(*in_hand_, plan);
    }
    for (const auto& [set, held] : std::exchange(held_, {})) writer_.Release(set);
    writer_.Flush();
  }
  stream_.CloseWrites();
}

// False if no more pairs are to be sent.
bool PairStream::WaitForTurn(bool is_suspect) {
  const bool goes_alone = std::exchange(last_was_suspect_, is_suspect) || is_suspect;
  std::unique_lock lock(mutex_);
  if (in_flight_.size() >= (goes_alone ? 1 : window_)) {
    lock.unlock();
    writer_.Flush();
    lock.lock();
    has_landed_.wait(lock, sending_over_.get_token(),
                     [&] { return in_flight_.size() <= (goes_alone ? 0 : LowWater(window_)); });
  }
  return writer_.is_open() && !sending_over_.stop_requested();
}

void PairStream::SendPair(const PendingPair& pair, SetPlan& plan) {
  std::map<size_t, MatchSet> loaded;
  const auto find = [&](size_t index) -> HeldSet {
    if (const auto held = held_.find(index); held != held_.end()) return held->second;
    writer_.Flush();  // The server need not wait for the loading.
    const MatchSet& set = loaded[index] = work_.loader.Load(index, limits_);
    return {set.descriptors.size(),
            HeldBytes(set, limits_),
            {{}, set.descriptors.format, set.descriptors.kind}};
  };
  const auto [query_index, train_index] = pair.sets;
  HeldSet query;
  HeldSet train;
  try {
    for (const size_t index : {query_index, train_index}) work_.loader.RethrowFailure(index);
    query = find(query_index);
    train = train_index == query_index ? query : find(train_index);
    Validate(query.without_rows, train.without_rows);
    // The server would refuse the second set, and with it pairs that do fit.
    if (train_index != query_index && query.bytes + train.bytes > limits_.max_held_set_bytes()) {
      throw Error(Reason::kLimitExceeded,
                  fmt::format("the two sets take {} bytes, and a call may hold {}; match fewer "
                              "descriptors, or raise the server's --host-memory",
                              query.bytes + train.bytes, limits_.max_held_set_bytes()));
    }
  } catch (const Error& error) {
    plan.Skip();
    return Fail(pair, error);
  }

  const SetPlan::Step step = plan.Next(query.bytes, train.bytes);
  {
    const std::lock_guard lock(mutex_);
    in_flight_[pair.index] = {pair, query.rows, train.rows, Clock::now()};
  }
  for (const size_t set : step.release) {
    writer_.Release(set);
    held_.erase(set);
  }
  for (const size_t set : step.send) {
    writer_.Set(set, loaded.at(set));
    held_[set] = set == query_index ? query : train;
  }
  writer_.Pair(pair.index, pair.sets);
}

void PairStream::Receive() {
  for (v1::MatchResponse response; stream_.Read(response);) {
    const SentPair sent = [&] {
      const std::lock_guard lock(mutex_);
      const auto found = in_flight_.find(IndexOf(response.id()));
      if (found == in_flight_.end()) Malformed("it is for no pair that awaits one");
      return found->second;
    }();
    if (response.has_error()) {
      try {
        Throw(response.error());
      } catch (const TransientError& error) {
        Refuse(sent.pair, error);
      } catch (const Error& error) {
        NoteAnswer();
        Fail(sent.pair, error);
      }
    } else {
      std::optional<MatchResult> result = ReadResult(
          stream_, std::exchange(response, {}), work_.options, sent.query_rows, sent.train_rows);
      if (!result) return;
      NoteAnswer();
      work_.tracker.Answer(
          {.index = sent.pair.index, .result = *std::move(result), .pair = sent.pair.sets});
    }
    Land(sent);
  }
}

// The stream then ends, which lets go of its sets before the wait.
void PairStream::Refuse(PendingPair pair, const TransientError& cause) {
  std::optional<Error> last_word = pair.suspicion.Add(cause);
  // A server that is full or stopping says nothing of the pair.
  const bool counts = !cause.is_overload() && cause.reason() != Reason::kUnavailable;
  if (!last_word && counts && pair.retries++ == work_.max_retries) {
    last_word = GiveUp(cause, work_.max_retries);
  }
  if (last_word) {
    NoteAnswer();
    return Fail(pair, *std::move(last_word));
  }
  refused_.push_back(pair);
  refusal_ = cause;
  sending_over_.request_stop();
}

void PairStream::NoteAnswer() {
  has_answered_ = true;
  on_answer_();
}

void PairStream::Land(const SentPair& sent) {
  const bool was_quick = Clock::now() - sent.time < kLongestWait;
  const std::lock_guard lock(mutex_);
  in_flight_.erase(sent.pair.index);
  window_ = std::clamp(was_quick ? window_ + 1 : window_ - 1, kLeastWindow, kMostWindow);
  if (in_flight_.size() <= LowWater(window_)) has_landed_.notify_one();
}

void PairStream::Fail(const PendingPair& pair, Error error) {
  work_.tracker.Answer({.index = pair.index, .error = std::move(error), .pair = pair.sets});
}

}  // namespace fovea::client::internal
