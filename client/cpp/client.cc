#include "fovea/client/client.h"

#include <fmt/core.h>

#include <utility>

#include "fovea/client/internal/connection.h"
#include "fovea/client/internal/matching.h"
#include "fovea/client/internal/retry.h"
#include "fovea/client/internal/wire.h"

namespace fovea::client {
namespace {

// Tries each server before it waits, so that one that is down or full costs no time.
template <typename Attempt>
auto WithRetries(internal::Connection& connection, const internal::Call& call, Attempt attempt) {
  internal::Retrier retrier(connection.settings().retry, call);
  while (true) {
    std::optional<internal::TransientError> transient;
    std::optional<Error> unreachable;
    for (const std::shared_ptr<internal::Peer>& peer : connection.Peers()) {
      try {
        return attempt(*peer);
      } catch (const internal::TransientError& error) {
        if (!transient || !transient->is_overload()) transient = error;
      } catch (const Error& error) {
        if (error.reason() != Reason::kUnavailable) throw;
        unreachable = error;
      }
    }
    if (!transient) throw Error(*unreachable);
    retrier.WaitOrGiveUp(*transient);
  }
}

}  // namespace

Client::Client(const std::string& address, const Settings& settings)
    : connection_(std::make_shared<internal::Connection>(address, settings)) {}

Result Client::Extract(Request request) const {
  const internal::Call call = connection_->StartCall();
  v1::ExtractRequest message = internal::ToMessage(std::move(request));
  internal::Suspicion suspicion;
  std::optional<Result> result =
      WithRetries(*connection_, call, [&](internal::Peer& peer) -> std::optional<Result> {
        if (suspicion.is_suspect()) peer.GetCapabilities(call);
        if (message.ByteSizeLong() > peer.Limits(call).max_message_bytes()) return std::nullopt;
        try {
          return peer.Extract(message, call);
        } catch (const internal::TransientError& error) {
          if (const std::optional<Error> last_word = suspicion.Add(error)) throw Error(*last_word);
          throw;
        }
      });
  if (result) return *std::move(result);

  // Only a batch takes an image in chunks.
  const auto only_this = [&](size_t index) -> std::optional<Request> {
    if (index > 0) return std::nullopt;
    return internal::FromMessage(std::move(message));
  };
  std::optional<Outcome> outcome = Batch(connection_, only_this, {}, call).Next();
  if (!outcome) throw Error(Reason::kInternal, "the image got no answer");
  if (outcome->error) throw Error(*outcome->error);
  return std::move(outcome->result);
}

Batch Client::ExtractMany(RequestSource source, const BatchLimits& limits) const {
  return {connection_, std::move(source), limits, connection_->StartCall()};
}

MatchResult Client::Match(const Descriptors& query, const Descriptors& train,
                          const v1::MatchOptions& options) const {
  return MatchPair({query}, {train}, {options});
}

void Client::MatchMany(std::span<const Descriptors> sets, std::span<const SetPair> pairs,
                       const MatchSink& sink, const v1::MatchOptions& options) const {
  const auto load = [&](size_t index) -> MatchSet {
    if (index < sets.size()) return {sets[index]};
    throw Error(Reason::kInvalidRequest,
                fmt::format("the pair names set {}, but there are {}", index, sets.size()));
  };
  MatchCollection(load, PairsOf({pairs.begin(), pairs.end()}), sink, {options});
}

MatchResult Client::MatchPair(const MatchSet& query, const MatchSet& train,
                              const PairOptions& options) const {
  Validate(query.descriptors, train.descriptors);  // Even if there is no server.
  MatchOutcome only;
  MatchCollection([&](size_t index) { return index == 0 ? query : train; }, PairsOf({{0, 1}}),
                  [&](MatchOutcome outcome) { only = std::move(outcome); }, options);
  if (only.error) throw Error(*only.error);
  return std::move(only.result);
}

void Client::MatchCollection(const SetSource& sets, const PairSource& pairs, const MatchSink& sink,
                             const PairOptions& options) const {
  internal::MatchCollection(*connection_, sets, pairs, sink, options);
}

v1::GetCapabilitiesResponse Client::GetCapabilities() const {
  const internal::Call call = connection_->StartCall();
  return WithRetries(*connection_, call,
                     [&](internal::Peer& peer) { return peer.GetCapabilities(call); });
}

}  // namespace fovea::client
