// The client's side of the Match call.
#pragma once

#include "fovea/client/internal/connection.h"
#include "fovea/client/match.h"

namespace fovea::client::internal {

// Does Client::MatchCollection, with a thread and a stream at a time for each server.
void MatchCollection(Connection& connection, const SetSource& sets, const PairSource& pairs,
                     const MatchSink& sink, const PairOptions& options);

}  // namespace fovea::client::internal
