#include "fovea/pipeline/match_session.h"

#include <utility>

#include "fovea/pipeline/match_job.h"

namespace fovea::server {

MatchSession::MatchSession(Stages& stages, Clock::time_point deadline, std::function<void()> wake)
    : Session(stages, Kind::kStream, deadline, std::move(wake)), sets_(stages.admission, Waker()) {}

Session::Arrivals MatchSession::arrivals() const {
  const size_t unreserved_bytes = sets_.unreserved_bytes();
  // Or a caller that releases sets as fast as it sends them could fill the server with old ones.
  const bool overfull = sets_.overfull() && unanswered() != 0 && !uploading();
  return {.held_bytes = unreserved_bytes, .paused = unreserved_bytes != 0 || overfull};
}

void MatchSession::Add(const std::string& id, const std::string& query, const std::string& train,
                       const MatchOptions& options) {
  sets_.Interrupt();
  Admit(id, [&] {
    Validate(options);
    return MakeMatchJob(origin(), id, {sets_.Find(query), sets_.Find(train), options});
  });
}

void MatchSession::Refuse(std::string id, const Error& error) {
  sets_.Interrupt();
  Fail(std::move(id), error);
}

}  // namespace fovea::server
