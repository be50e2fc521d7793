#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <stop_token>
#include <unordered_map>
#include <vector>

#include "fovea/client/internal/match_wire.h"
#include "fovea/client/internal/pair_tracker.h"
#include "fovea/client/internal/peer.h"
#include "fovea/client/internal/set_plan.h"

namespace fovea::client::internal {

// Loads and checks sets, and remembers those that failed. Any thread may call it.
class SetLoader {
 public:
  SetLoader(const SetSource& source, bool needs_views)
      : source_(source), needs_views_(needs_views) {}

  // Each throws the set's Error.
  MatchSet Load(size_t index, const v1::Limits& limits);
  void RethrowFailure(size_t index);

 private:
  const SetSource& source_;
  const bool needs_views_;
  std::mutex mutex_;
  std::unordered_map<size_t, Error> failures_;
};

// What the streams of one call share.
struct MatchWork {
  const PairOptions& options;
  unsigned max_retries = 0;
  SetLoader loader;
  PairTracker tracker;
};

// One Match call, which takes blocks of pairs until none is left or the server refuses one for now.
class PairStream {
 public:
  // It keeps at most `room_bytes` of sets on the server. Run's thread calls `on_answer` whenever
  // the server has settled a pair.
  PairStream(MatchWork& work, MatchStream& stream, const v1::Limits& limits, uint64_t room_bytes,
             std::function<void()> on_answer);

  // Throws as a Peer does if the stream ended badly or pairs are left, which go back to the
  // tracker.
  void Run();

 private:
  struct HeldSet {
    size_t rows = 0;
    uint64_t bytes = 0;
    Descriptors without_rows;  // Its format and kind.
  };
  struct SentPair {
    PendingPair pair;
    size_t query_rows = 0;
    size_t train_rows = 0;
    Clock::time_point time;
  };

  void Converse();

  void Send();
  void SendPair(const PendingPair& pair, SetPlan& plan);
  bool WaitForTurn(bool is_suspect);

  void Receive();
  void Refuse(PendingPair pair, const TransientError& cause);
  void NoteAnswer();
  void Land(const SentPair& sent);
  void Fail(const PendingPair& pair, Error error);

  MatchWork& work_;
  MatchStream& stream_;
  const v1::Limits& limits_;
  const uint64_t room_bytes_;
  const std::function<void()> on_answer_;
  std::stop_source sending_over_;

  // The sender's.
  MatchWriter writer_;
  std::unordered_map<size_t, HeldSet> held_;
  bool last_was_suspect_ = false;
  std::optional<PendingPair> in_hand_;  // Taken from the tracker, but not sent.

  // The receiver's.
  std::vector<PendingPair> refused_;
  std::optional<TransientError> refusal_;
  bool has_answered_ = false;

  std::mutex mutex_;
  std::condition_variable_any has_landed_;
  std::unordered_map<size_t, SentPair> in_flight_;
  size_t window_;  // The most pairs in flight.
};

}  // namespace fovea::client::internal
