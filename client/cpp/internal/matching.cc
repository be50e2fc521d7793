#include "fovea/client/internal/matching.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <future>
#include <string>
#include <utility>

#include "fovea/client/internal/set_plan.h"
#include "fovea/client/internal/wire.h"

namespace fovea::client::internal {
namespace {

constexpr uint64_t kChunkBytes = uint64_t{1} << 20;
constexpr uint64_t kFramingBytes = 64;       // A message's id, its other fields and their tags.
constexpr uint64_t kSetOverheadBytes = 256;  // See Limits.max_held_set_bytes.
constexpr int kMostHalvings = 6;
// Enough to fill a long link. A lost connection makes suspects of these, which then go one by one.
constexpr size_t kMostPairsInFlight = 256;

// Each of these returns false once the stream has ended.
bool WriteSet(MatchStream& stream, size_t index, const Descriptors& set, size_t chunk_bytes) {
  v1::MatchRequest message;
  message.set_id(std::to_string(index));
  v1::DescriptorSet& start = *message.mutable_set();
  start.set_descriptor_type(static_cast<v1::DescriptorType>(set.format.type));
  start.set_descriptor_length(set.format.length);
  start.set_count(set.size());
  auto part = set.bytes.first(std::min(chunk_bytes, set.bytes.size()));
  start.set_descriptors(part.data(), part.size());
  for (size_t at = part.size(); stream.Write(message); at += part.size()) {
    if (at == set.bytes.size()) return true;
    part = set.bytes.subspan(at, std::min(chunk_bytes, set.bytes.size() - at));
    message.set_chunk(part.data(), part.size());
  }
  return false;
}

bool WriteRelease(MatchStream& stream, size_t index) {
  v1::MatchRequest message;
  message.set_id(std::to_string(index));
  message.mutable_release();
  return stream.Write(message);
}

bool WritePair(MatchStream& stream, size_t index, SetPair pair, const v1::MatchOptions& options) {
  v1::MatchRequest message;
  message.set_id(std::to_string(index));
  message.mutable_pair()->set_query(std::to_string(pair.query));
  message.mutable_pair()->set_train(std::to_string(pair.train));
  *message.mutable_pair()->mutable_options() = options;
  return stream.Write(message);
}

void Append(const v1::MatchChunk& chunk, const Descriptors& query, const Descriptors& train,
            std::vector<Match>& matches) {
  const size_t count = chunk.count();
  if (chunk.indices().size() != count * 2 * sizeof(int32_t) ||
      chunk.distances().size() != count * sizeof(float)) {
    Malformed("a chunk's arrays do not match its count");
  }
  for (size_t i = 0; i < count; ++i) {
    Match& match = matches.emplace_back();
    std::memcpy(&match.query, &chunk.indices()[2 * i * sizeof(int32_t)], sizeof(int32_t));
    std::memcpy(&match.train, &chunk.indices()[(2 * i + 1) * sizeof(int32_t)], sizeof(int32_t));
    std::memcpy(&match.distance, &chunk.distances()[i * sizeof(float)], sizeof(float));
    if (static_cast<size_t>(match.query) >= query.size() ||
        static_cast<size_t>(match.train) >= train.size()) {
      Malformed("a match names a row that does not exist");
    }
  }
}

// The result that `header` opens; nothing if the stream ends first.
std::optional<MatchResult> ReadResult(MatchStream& stream, const v1::MatchResponse& header,
                                      const Descriptors& query, const Descriptors& train) {
  if (!header.has_header()) Malformed("a chunk has no header");
  MatchResult result = {header.header()};
  for (v1::MatchResponse response; result.matches.size() < result.header.match_count();) {
    if (!stream.Read(response)) return std::nullopt;
    if (response.id() != header.id() || !response.has_chunk()) Malformed("a result ends early");
    Append(response.chunk(), query, train, result.matches);
  }
  if (result.matches.size() > result.header.match_count()) {
    Malformed("a result has more rows than its header says");
  }
  return result;
}

}  // namespace

Matching::Matching(std::span<const Descriptors> sets, std::span<const SetPair> pairs,
                   const v1::MatchOptions& options, const MatchSink& sink)
    : sets_(sets),
      pairs_(pairs),
      options_(options),
      sink_(sink),
      answered_(pairs.size()),
      suspicions_(pairs.size()) {
  for (size_t i = 0; i < pairs.size(); ++i) {
    try {
      if (const size_t last = std::max(pairs[i].query, pairs[i].train); last >= sets.size()) {
        throw Error(Reason::kInvalidRequest,
                    fmt::format("the pair names set {}, but there are {}", last, sets.size()));
      }
      Validate(sets[pairs[i].query], sets[pairs[i].train]);
    } catch (const Error& error) {
      answered_[i] = true;
      sink_({.index = i, .error = error});
    }
  }
}

void Matching::Attempt(Peer& peer, const Call& call, Retrier& retrier) {
  std::vector<size_t> left;
  for (size_t i = 0; i < pairs_.size(); ++i) {
    if (!answered_[i]) left.push_back(i);
  }
  if (left.empty()) return;

  if (overloaded_.exchange(false)) halvings_ = std::min(halvings_ + 1, kMostHalvings);
  if (std::ranges::any_of(left, [&](size_t i) { return suspicions_[i].is_suspect(); })) {
    peer.GetCapabilities(call);
  }
  v1::Limits limits = peer.Limits(call);
  limits.set_max_held_set_bytes(limits.max_held_set_bytes() >> halvings_);
  const std::unique_ptr<MatchStream> stream = peer.OpenMatch(call);
  const std::optional<TransientError> refusal = Converse(*stream, left, limits, retrier);
  const auto is_over = [&] {
    return from_sink_ || std::ranges::all_of(left, [&](size_t i) { return answered_[i]; });
  };
  if (is_over()) return;
  try {
    stream->Finish();
  } catch (const TransientError& error) {
    for (const size_t index : std::exchange(in_flight_, {})) {
      if (std::optional<Error> last_word = suspicions_[index].Add(error);
          last_word && !from_sink_) {
        retrier.Reset();
        Deliver({.index = index, .error = std::move(last_word)});
      }
    }
    if (is_over()) return;
    throw;
  }
  throw refusal.value_or(
      TransientError(Reason::kUnavailable, "the server closed the stream without answering"));
}

// Runs a stream until it ends or the sink throws, and returns what Receive does.
std::optional<TransientError> Matching::Converse(MatchStream& stream, std::span<const size_t> pairs,
                                                 const v1::Limits& limits, Retrier& retrier) {
  in_flight_.clear();
  std::stop_source stream_over;
  std::future<void> sender = std::async(std::launch::async, [&] {
    try {
      Send(stream, pairs, limits, stream_over.get_token());
    } catch (...) {
      stream.Cancel();
      throw;
    }
  });
  std::optional<TransientError> refusal;
  try {
    refusal = Receive(stream, retrier);
  } catch (...) {
    stream_over.request_stop();
    stream.Cancel();  // Or the sender may never return from a write.
    throw;
  }
  stream_over.request_stop();
  if (from_sink_) stream.Cancel();
  sender.get();
  return refusal;
}

void Matching::Send(MatchStream& stream, std::span<const size_t> pairs, const v1::Limits& limits,
                    const std::stop_token& stream_over) {
  std::vector<uint64_t> set_bytes;
  for (const Descriptors& set : sets_) {
    set_bytes.push_back(set.bytes.size() + kFramingBytes + kSetOverheadBytes);
  }
  std::vector<SetPair> order;
  for (const size_t index : pairs) order.push_back(pairs_[index]);
  SetPlan plan(std::move(set_bytes), std::move(order), limits.max_held_set_bytes(),
               limits.max_held_sets());

  const size_t chunk_bytes =
      std::clamp(limits.max_message_bytes(), kFramingBytes + 1, kChunkBytes + kFramingBytes) -
      kFramingBytes;
  for (const size_t index : pairs) {
    if (overloaded_ || !BeginPair(index, stream_over)) break;
    const SetPlan::Step step = plan.Next();
    for (const size_t set : step.release) {
      if (!WriteRelease(stream, set)) return;
    }
    for (const size_t set : step.send) {
      if (!WriteSet(stream, set, sets_[set], chunk_bytes)) return;
    }
    if (!WritePair(stream, index, pairs_[index], options_)) return;
  }
  stream.CloseWrites();
}

// Returns the last error that may pass, if a pair met one.
std::optional<TransientError> Matching::Receive(MatchStream& stream, Retrier& retrier) {
  std::optional<TransientError> refusal;
  for (v1::MatchResponse response; !from_sink_ && stream.Read(response);) {
    MatchOutcome outcome = {.index = IndexOf(response.id())};
    if (outcome.index >= pairs_.size() || answered_[outcome.index]) {
      Malformed("it is for no pair that awaits one");
    }
    if (response.has_error()) {
      try {
        Throw(response.error());
      } catch (const TransientError& error) {
        if (error.is_overload()) overloaded_ = true;
        outcome.error = suspicions_[outcome.index].Add(error);
        if (!outcome.error) {
          refusal = error;
          EndPair(outcome.index);
          continue;
        }
      } catch (const Error& error) {
        outcome.error = error;
      }
    } else {
      const auto [query, train] = pairs_[outcome.index];
      std::optional<MatchResult> result = ReadResult(stream, response, sets_[query], sets_[train]);
      if (!result) break;
      outcome.result = *std::move(result);
    }
    retrier.Reset();
    EndPair(outcome.index);
    Deliver(std::move(outcome));
  }
  return refusal;
}

bool Matching::BeginPair(size_t index, const std::stop_token& stream_over) {
  const bool is_suspect = suspicions_[index].is_suspect();
  std::unique_lock lock(mutex_);
  pair_ended_.wait(lock, stream_over, [&] {
    return in_flight_.size() < (is_suspect || suspect_in_flight_ ? 1 : kMostPairsInFlight);
  });
  if (stream_over.stop_requested()) return false;
  in_flight_.insert(index);
  suspect_in_flight_ = is_suspect;
  return true;
}

void Matching::EndPair(size_t index) {
  const std::lock_guard lock(mutex_);
  in_flight_.erase(index);
  pair_ended_.notify_one();
}

void Matching::Deliver(MatchOutcome outcome) {
  answered_[outcome.index] = true;
  try {
    sink_(std::move(outcome));
  } catch (...) {
    from_sink_ = std::current_exception();
  }
}

void Matching::RethrowFromSink() const {
  if (from_sink_) std::rethrow_exception(from_sink_);
}

}  // namespace fovea::client::internal
