#include "fovea/client/internal/set_plan.h"

namespace fovea::client::internal {

SetPlan::SetPlan(std::vector<uint64_t> set_bytes, std::vector<SetPair> pairs, uint64_t most_bytes,
                 size_t most_sets)
    : set_bytes_(std::move(set_bytes)),
      pairs_(std::move(pairs)),
      most_bytes_(most_bytes),
      most_sets_(most_sets),
      next_uses_(pairs_.size()) {
  std::vector<size_t> next_use(set_bytes_.size(), kNever);
  for (size_t i = pairs_.size(); i-- > 0;) {
    const auto [query, train] = pairs_[i];
    next_uses_[i] = {next_use[query], next_use[train]};
    next_use[query] = next_use[train] = i;
  }
}

SetPlan::Step SetPlan::Next() {
  const auto [query, train] = pairs_[now_];
  Step step;
  for (const size_t set : {query, train}) {
    if (!held_.emplace(now_, set).second) continue;
    held_bytes_ += set_bytes_[set];
    step.send.push_back(set);
  }
  while (true) {
    const auto [next_use, set] = *held_.rbegin();
    const bool over = held_bytes_ > most_bytes_ || held_.size() > most_sets_;
    if (next_use == now_ || (next_use != kNever && !over)) break;
    held_.erase({next_use, set});
    held_bytes_ -= set_bytes_[set];
    step.release.push_back(set);
  }
  held_.erase({now_, query});
  held_.erase({now_, train});
  held_.emplace(next_uses_[now_].query, query);
  held_.emplace(next_uses_[now_].train, train);
  ++now_;
  return step;
}

}  // namespace fovea::client::internal
