#include "fovea/client/internal/set_plan.h"

#include <algorithm>
#include <unordered_map>

namespace fovea::client::internal {
namespace {

// The same pairs, with their sets numbered in the order in which they first appear.
std::vector<SetPair> Renumber(std::span<const SetPair> pairs, size_t& sets) {
  std::unordered_map<size_t, size_t> numbers;
  const auto number = [&](size_t set) {
    return numbers.try_emplace(set, numbers.size()).first->second;
  };
  std::vector<SetPair> renumbered;
  renumbered.reserve(pairs.size());
  for (const auto [query, train] : pairs) renumbered.push_back({number(query), number(train)});
  sets = numbers.size();
  return renumbered;
}

// Each set's turn in a breadth-first search, which takes partners in the order of their pairs.
std::vector<uint32_t> RankBreadthFirst(std::span<const SetPair> pairs, size_t sets) {
  std::vector<std::vector<uint32_t>> partners(sets);
  for (const auto [query, train] : pairs) {
    partners[query].push_back(train);
    partners[train].push_back(query);
  }
  constexpr uint32_t kUnseen = UINT32_MAX;
  std::vector<uint32_t> ranks(sets, kUnseen);
  std::vector<uint32_t> queue;
  const auto visit = [&](uint32_t set) {
    if (ranks[set] != kUnseen) return;
    ranks[set] = queue.size();
    queue.push_back(set);
  };
  for (size_t root = 0, next = 0; root < sets; ++root) {
    for (visit(root); next < queue.size(); ++next) {
      std::ranges::for_each(partners[queue[next]], visit);
    }
  }
  return ranks;
}

// Moves bit i to bit 2i.
uint64_t SpreadBits(uint64_t bits) {
  bits = (bits | bits << 16) & 0x0000'FFFF'0000'FFFF;
  bits = (bits | bits << 8) & 0x00FF'00FF'00FF'00FF;
  bits = (bits | bits << 4) & 0x0F0F'0F0F'0F0F'0F0F;
  bits = (bits | bits << 2) & 0x3333'3333'3333'3333;
  return (bits | bits << 1) & 0x5555'5555'5555'5555;
}

}  // namespace

std::vector<size_t> OrderPairs(std::span<const SetPair> pairs) {
  size_t sets = 0;
  const std::vector<SetPair> renumbered = Renumber(pairs, sets);
  const std::vector<uint32_t> ranks = RankBreadthFirst(renumbered, sets);
  std::vector<std::pair<uint64_t, size_t>> along_curve;
  along_curve.reserve(pairs.size());
  for (const auto [query, train] : renumbered) {
    const auto [earlier, later] = std::minmax(ranks[query], ranks[train]);
    along_curve.emplace_back(SpreadBits(later) << 1 | SpreadBits(earlier), along_curve.size());
  }
  std::ranges::sort(along_curve);
  std::vector<size_t> order;
  order.reserve(pairs.size());
  for (const auto& [key, place] : along_curve) order.push_back(place);
  return order;
}

SetPlan::SetPlan(std::vector<SetPair> pairs, uint64_t most_bytes, size_t most_sets)
    : pairs_(std::move(pairs)),
      most_bytes_(most_bytes),
      most_sets_(most_sets),
      next_uses_(pairs_.size()) {
  std::unordered_map<size_t, size_t> next_use;
  for (size_t i = pairs_.size(); i-- > 0;) {
    size_t& of_query = next_use.try_emplace(pairs_[i].query, kNever).first->second;
    size_t& of_train = next_use.try_emplace(pairs_[i].train, kNever).first->second;
    next_uses_[i] = {of_query, of_train};
    of_query = of_train = i;
  }
}

SetPlan::Step SetPlan::Next(uint64_t query_bytes, uint64_t train_bytes) {
  const auto [query, train] = pairs_[now_];
  Step step;
  for (const auto& [set, bytes] : {std::pair(query, query_bytes), std::pair(train, train_bytes)}) {
    if (!held_.try_emplace({now_, set}, bytes).second) continue;
    held_bytes_ += bytes;
    step.send.push_back(set);
  }
  while (true) {
    const auto latest = std::prev(held_.end());
    const auto [next_use, set] = latest->first;
    const bool over = held_bytes_ > most_bytes_ || held_.size() > most_sets_;
    if (next_use == now_ || (next_use != kNever && !over)) break;
    held_bytes_ -= latest->second;
    held_.erase(latest);
    step.release.push_back(set);
  }
  Skip();
  return step;
}

void SetPlan::Skip() {
  const auto postpone = [&](size_t set, size_t next_use) {
    auto node = held_.extract({now_, set});
    if (!node) return;
    node.key().first = next_use;
    held_.insert(std::move(node));
  };
  postpone(pairs_[now_].query, next_uses_[now_].query);
  postpone(pairs_[now_].train, next_uses_[now_].train);
  ++now_;
}

}  // namespace fovea::client::internal
