#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "fovea/core/matches.h"
#include "fovea/pipeline/descriptor_set_store.h"
#include "fovea/pipeline/session.h"

namespace fovea::server {

// A session of descriptor sets and pairs of them. Only the pairs have outcomes.
class MatchSession : public Session {
 public:
  MatchSession(Stages& stages, Clock::time_point deadline, std::function<void()> wake);

  // The input: a message for the sets, a pair, or a pair that was found to be invalid.
  DescriptorSetStore& sets() { return sets_; }
  void Add(const std::string& id, const std::string& query, const std::string& train,
           const MatchOptions& options, const std::optional<VerifyOptions>& verify = {});
  void Refuse(std::string id, const Error& error);
  void Interrupt(std::string_view cause, Reason reason) override { sets_.Interrupt(cause, reason); }

  bool uploading() const override { return sets_.uploading(); }

 private:
  Arrivals arrivals() const override;
  size_t most_unanswered() const override;

  DescriptorSetStore sets_;
};

}  // namespace fovea::server
