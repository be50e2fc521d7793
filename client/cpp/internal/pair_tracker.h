#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <stop_token>
#include <vector>

#include "fovea/client/internal/retry.h"
#include "fovea/client/match.h"

namespace fovea::client::internal {

struct PendingPair {
  size_t index = 0;
  SetPair sets;
  Suspicion suspicion;
  unsigned retries = 0;
};

// The pairs of one call, on their way from the caller to the streams and back. A stream works
// through a block of them at a time. When no block is left, it takes the later half of the longest
// rest of another's, so that a faster server does more. Any thread may call it.
class PairTracker {
 public:
  using Block = std::deque<PendingPair>;
  using StreamId = const void*;

  // Fewer pairs are not worth sending their sets to a second server.
  static constexpr size_t kFewestToShare = 16;

  // What the caller has to do next.
  struct News {
    std::vector<MatchOutcome> outcomes;
    std::exception_ptr failure;
    bool wants_part = false;
    bool has_setback = false;  // Since the last news.
    bool is_done = false;
  };

  // For the caller.
  void Add(std::span<const SetPair> part);
  void Close();
  News WaitForNews(Clock::time_point until);
  size_t added() const { return added_; }
  // Ends every wait, and the calls that were given stopped().
  void Stop() { stop_.request_stop(); }
  std::stop_token stopped() const { return stop_.get_token(); }

  // For the streams. False once the call is stopped.
  bool WaitForWork();
  // The sets of the stream's next block, which is empty if there is none. Waits for the caller's
  // next part, if there may be one.
  std::vector<SetPair> TakeBlock(StreamId stream, const std::stop_token& stream_over);
  // The block's next pair, until it ends or another stream has taken the rest.
  std::optional<PendingPair> TakePair(StreamId stream);
  // Gives back these and the rest of the block, and says whether there were any.
  bool Leave(StreamId stream, std::span<const PendingPair> unanswered);
  // Waits while the caller is far behind.
  void Answer(MatchOutcome outcome);
  // A stream has failed. The first ends the whole call.
  void Fail(std::exception_ptr failure);
  void NoteSetback();
  bool has_had_setback() const;

 private:
  Block* LongestRest();

  std::stop_source stop_;
  size_t added_ = 0;

  mutable std::mutex mutex_;
  std::condition_variable has_news_;
  std::condition_variable_any has_work_;
  std::condition_variable_any has_room_;
  std::deque<Block> waiting_;
  std::map<StreamId, Block> taken_;  // What each has yet to send.
  size_t unanswered_ = 0;
  bool is_closed_ = false;
  bool has_had_setback_ = false;
  News news_;
};

}  // namespace fovea::client::internal
