#include "fovea/pipeline/match_session.h"

#include <fmt/core.h>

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

// Pairs are small and cheapest in large batches, of which each of a device's lanes needs one.
size_t MatchSession::most_unanswered() const {
  constexpr size_t kPairsPerImage = 8;
  return kPairsPerImage * Session::most_unanswered();
}

void MatchSession::Add(const std::string& id, const std::string& query, const std::string& train,
                       const MatchOptions& options, const std::optional<VerifyOptions>& verify) {
  sets_.Interrupt();
  Admit(id, [&] {
    Validate(options);
    if (verify) Validate(*verify);
    const auto find = [&](const std::string& name) {
      std::shared_ptr<const HeldSet> set = sets_.Find(name);
      if (!verify || set->view.keypoints.size() == set->descriptors.size()) return set;
      throw Error(
          Reason::kInvalidKeypoints,
          fmt::format("set \"{:.64}\" has no keypoints; verifying needs an x and a y for each row",
                      name));
    };
    return MakeMatchJob(origin(), id, {find(query), find(train), options, verify});
  });
}

void MatchSession::Refuse(std::string id, const Error& error) {
  sets_.Interrupt();
  Fail(std::move(id), error);
}

}  // namespace fovea::server
