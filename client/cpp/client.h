#pragma once

#include <memory>
#include <span>
#include <string>

#include "fovea/client/batch.h"
#include "fovea/client/match.h"
#include "fovea/client/request.h"
#include "fovea/client/settings.h"
#include "fovea/core/error.h"
#include "fovea/v1/service.pb.h"

namespace fovea::client {

// Connections to fovea servers. Any thread may call it, and copies share the connections. Failures
// throw fovea::Error. A request that is too large for one message is sent in chunks.
class Client {
 public:
  // `address` is HOST:PORT or unix:PATH, or several with commas; a HOST may have several addresses.
  // Work is spread over all. Reads the files in `settings` now, and connects at the first call.
  explicit Client(const std::string& address, const Settings& settings = {});

  Result Extract(Request request) const;

  // Streams every request that `source` gives. The Batch may outlive this Client.
  Batch ExtractMany(RequestSource source, const BatchLimits& limits = {}) const;

  // Each query row's nearest train row, where it passes the options' tests. DescriptorsOf gives the
  // descriptors of a result's features.
  MatchResult Match(const Descriptors& query, const Descriptors& train,
                    const v1::MatchOptions& options = {}) const;

  // Matches pairs of sets, sending each set once if the server has room. Gives `sink` one outcome
  // for each pair, on this thread and in any order, and returns after the last. Throws if the rest
  // cannot be done, and stops if `sink` throws.
  void MatchMany(std::span<const Descriptors> sets, std::span<const SetPair> pairs,
                 const MatchSink& sink, const v1::MatchOptions& options = {}) const;

  // As Match, for sets with keypoints and cameras, whose matches can then be verified.
  MatchResult MatchPair(const MatchSet& query, const MatchSet& train,
                        const PairOptions& options = {}) const;

  // As MatchMany, for a collection of any size: a set is in memory only while it is being sent,
  // and pairs are taken a part at a time. `pairs` and `sink` are called on this thread.
  void MatchCollection(const SetSource& sets, const PairSource& pairs, const MatchSink& sink,
                       const PairOptions& options = {}) const;

  v1::GetCapabilitiesResponse GetCapabilities() const;

 private:
  std::shared_ptr<internal::Connection> connection_;
};

}  // namespace fovea::client
