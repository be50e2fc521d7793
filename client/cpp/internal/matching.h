// The client's side of the Match call.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <stop_token>
#include <vector>

#include "fovea/client/internal/peer.h"
#include "fovea/client/match.h"

namespace fovea::client::internal {

// Pairs to match, and which of them still have no outcome. One thread at a time may call it.
class Matching {
 public:
  // Pairs that no server could match get their outcome now. What it is given must outlive it.
  Matching(std::span<const Descriptors> sets, std::span<const SetPair> pairs,
           const v1::MatchOptions& options, const MatchSink& sink);

  // Sends the pairs that are left on one stream. Throws a TransientError if some are left again,
  // and resets `retrier` whenever one is not.
  void Attempt(Peer& peer, const Call& call, Retrier& retrier);

  // What the sink threw, which ends an attempt early and must not be taken for the server's error.
  void RethrowFromSink() const;

 private:
  std::optional<TransientError> Converse(MatchStream& stream, std::span<const size_t> pairs,
                                         const v1::Limits& limits, Retrier& retrier);
  void Send(MatchStream& stream, std::span<const size_t> pairs, const v1::Limits& limits,
            const std::stop_token& stream_over);
  std::optional<TransientError> Receive(MatchStream& stream, Retrier& retrier);
  // Waits until the pair may go, and counts it as in flight. False if the stream is over first.
  bool BeginPair(size_t index, const std::stop_token& stream_over);
  void EndPair(size_t index);
  void Deliver(MatchOutcome outcome);

  std::span<const Descriptors> sets_;
  std::span<const SetPair> pairs_;
  const v1::MatchOptions& options_;
  const MatchSink& sink_;
  std::vector<bool> answered_;
  std::atomic<bool> overloaded_ = false;  // The server is full, so this attempt sends no more.
  int halvings_ = 0;  // Of how much is held on a server: one for each attempt that found it full.
  std::exception_ptr from_sink_;
  std::vector<Suspicion> suspicions_;

  std::mutex mutex_;  // Between an attempt's sender and its receiver.
  std::condition_variable_any pair_ended_;
  std::set<size_t> in_flight_;
  bool suspect_in_flight_ = false;
};

}  // namespace fovea::client::internal
