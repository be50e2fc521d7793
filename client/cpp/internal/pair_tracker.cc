#include "fovea/client/internal/pair_tracker.h"

#include <utility>

#include "fovea/client/internal/set_plan.h"

namespace fovea::client::internal {
namespace {

constexpr size_t kMostWaitingOutcomes = 256;

}  // namespace

void PairTracker::Add(std::span<const SetPair> part) {
  if (part.empty()) return;
  Block block;
  for (const size_t place : OrderPairs(part)) block.push_back({added_ + place, part[place]});
  added_ += part.size();
  const std::lock_guard lock(mutex_);
  unanswered_ += part.size();
  waiting_.push_back(std::move(block));
  has_work_.notify_all();
}

void PairTracker::Close() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  has_work_.notify_all();
}

PairTracker::News PairTracker::WaitForNews(Clock::time_point until) {
  std::unique_lock lock(mutex_);
  has_news_.wait_until(lock, until, [&] {
    news_.wants_part = !is_closed_ && waiting_.empty();
    // The streams end first, or their servers would count the calls as cancelled.
    news_.is_done = is_closed_ && unanswered_ == 0 && taken_.empty();
    return !news_.outcomes.empty() || news_.failure || news_.wants_part || news_.has_setback ||
           news_.is_done;
  });
  has_room_.notify_all();
  return std::exchange(news_, {});
}

// Null if no stream has enough to share, or the caller may have more.
PairTracker::Block* PairTracker::LongestRest() {
  Block* longest = nullptr;
  for (auto& [stream, rest] : taken_) {
    if (longest == nullptr || rest.size() > longest->size()) longest = &rest;
  }
  return is_closed_ && longest != nullptr && longest->size() >= kFewestToShare ? longest : nullptr;
}

bool PairTracker::WaitForWork() {
  std::unique_lock lock(mutex_);
  has_work_.wait(lock, stopped(), [&] { return !waiting_.empty() || LongestRest() != nullptr; });
  return !stop_.stop_requested();
}

std::vector<SetPair> PairTracker::TakeBlock(StreamId stream, const std::stop_token& stream_over) {
  std::unique_lock lock(mutex_);
  has_work_.wait(lock, stream_over, [&] { return !waiting_.empty() || is_closed_; });
  if (stream_over.stop_requested()) return {};
  Block block;
  if (!waiting_.empty()) {
    block = std::move(waiting_.front());
    waiting_.pop_front();
    has_news_.notify_one();
  } else if (Block* const rest = LongestRest()) {
    block.assign(rest->begin() + std::ssize(*rest) / 2, rest->end());
    rest->resize(rest->size() - block.size());
  } else {
    return {};
  }
  std::vector<SetPair> sets;
  sets.reserve(block.size());
  for (const PendingPair& pair : block) sets.push_back(pair.sets);
  taken_[stream] = std::move(block);
  return sets;
}

std::optional<PendingPair> PairTracker::TakePair(StreamId stream) {
  const std::lock_guard lock(mutex_);
  Block& rest = taken_.at(stream);
  if (rest.empty()) return std::nullopt;
  const PendingPair pair = rest.front();
  rest.pop_front();
  return pair;
}

bool PairTracker::Leave(StreamId stream, std::span<const PendingPair> unanswered) {
  const std::lock_guard lock(mutex_);
  auto node = taken_.extract(stream);
  if (!node) return false;
  has_news_.notify_one();
  Block& rest = node.mapped();
  rest.insert(rest.begin(), unanswered.begin(), unanswered.end());
  if (rest.empty()) return false;
  waiting_.push_front(std::move(rest));
  has_had_setback_ = true;
  has_work_.notify_all();
  return true;
}

void PairTracker::Answer(MatchOutcome outcome) {
  std::unique_lock lock(mutex_);
  has_room_.wait(lock, stopped(), [&] { return news_.outcomes.size() < kMostWaitingOutcomes; });
  news_.outcomes.push_back(std::move(outcome));
  --unanswered_;
  lock.unlock();
  has_news_.notify_one();
}

void PairTracker::Fail(std::exception_ptr failure) {
  const std::lock_guard lock(mutex_);
  if (!news_.failure) news_.failure = std::move(failure);
  has_news_.notify_one();
}

void PairTracker::NoteSetback() {
  const std::lock_guard lock(mutex_);
  news_.has_setback = has_had_setback_ = true;
  has_news_.notify_one();
}

bool PairTracker::has_had_setback() const {
  const std::lock_guard lock(mutex_);
  return has_had_setback_;
}

}  // namespace fovea::client::internal
