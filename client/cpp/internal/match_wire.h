// The messages of one Match call.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "fovea/client/internal/peer.h"
#include "fovea/client/match.h"

namespace fovea::client::internal {

// What a set counts against Limits.max_held_set_bytes. Throws Error(kLimitExceeded) if this server
// cannot take it.
uint64_t HeldBytes(const MatchSet& set, const v1::Limits& limits);

// Writes requests, whose ids are indices. Those that come in quick succession share a system call,
// so the last one waits for Flush. Once the stream has ended, nothing is written.
class MatchWriter {
 public:
  MatchWriter(MatchStream& stream, const PairOptions& options, const v1::Limits& limits);

  void Set(size_t index, const MatchSet& set);
  void Release(size_t index);
  void Pair(size_t index, SetPair pair);
  void Flush();

  bool is_open() const { return is_open_; }

 private:
  v1::MatchRequest& Begin(size_t index);

  MatchStream& stream_;
  const PairOptions& options_;
  size_t chunk_bytes_;
  v1::MatchRequest last_;
  bool last_waits_ = false;
  bool is_open_ = true;
};

// The result that `header` opens, for sets with these numbers of rows; nothing if the stream ends
// first. Throws Error(kNotBuilt) if the server is too old to know one of the options.
std::optional<MatchResult> ReadResult(MatchStream& stream, v1::MatchResponse header,
                                      const PairOptions& options, size_t query_rows,
                                      size_t train_rows);

}  // namespace fovea::client::internal
