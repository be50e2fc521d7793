#include "fovea/client/internal/set_plan.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

namespace fovea::client::internal {
namespace {

std::vector<SetPair> PairsIn(const nlohmann::json& scenario) {
  std::vector<SetPair> pairs;
  for (const auto& pair : scenario.value("pairs", nlohmann::json())) {
    pairs.push_back({pair[0], pair[1]});
  }
  const size_t sets = scenario.value("sets", 0);
  const size_t queries = scenario.value("queries", 0);
  const size_t reach = scenario.value("reach", sets);
  const size_t stride = scenario.value("stride", 1);
  for (size_t i = 0; i < (queries == 0 ? sets : queries); ++i) {
    for (size_t j = std::max(i + 1, queries); j < sets && j - i <= reach; ++j) {
      pairs.push_back({i * stride % sets, j * stride % sets});
    }
  }
  return pairs;
}

// Follows a plan, checks it at each step, and returns how many sets were sent.
size_t Follow(const std::vector<SetPair>& pairs, const nlohmann::json& scenario) {
  const std::vector<uint64_t> sizes = scenario["set_bytes"];
  const auto bytes = [&](size_t set) { return sizes[set % sizes.size()]; };
  const uint64_t most_bytes = scenario["most_bytes"];
  const size_t most_sets = scenario["most_sets"];
  SetPlan plan(pairs, most_bytes, most_sets);
  std::set<size_t> held;
  size_t sent = 0;
  for (const auto [query, train] : pairs) {
    const SetPlan::Step step = plan.Next(bytes(query), bytes(train));
    for (const size_t set : step.release) EXPECT_EQ(held.erase(set), 1);
    for (const size_t set : step.send) EXPECT_TRUE(held.insert(set).second);
    sent += step.send.size();
    EXPECT_TRUE(held.contains(query) && held.contains(train));
    uint64_t held_bytes = 0;
    for (const size_t set : held) held_bytes += bytes(set);
    EXPECT_LE(held_bytes, std::max(most_bytes, bytes(query) + bytes(train)));
    EXPECT_LE(held.size(), most_sets);
  }
  return sent;
}

TEST(SetPlan, SendsAsManySetsAsEachScenarioSays) {
  const auto scenarios = nlohmann::json::parse(std::ifstream(SET_PLANS)).at("scenarios");
  ASSERT_FALSE(scenarios.empty());
  for (const nlohmann::json& scenario : scenarios) {
    SCOPED_TRACE(scenario["name"]);
    const std::vector<SetPair> pairs = PairsIn(scenario);
    const std::vector<size_t> order = OrderPairs(pairs);
    EXPECT_EQ(order, scenario.value("order", order));
    EXPECT_EQ(std::set(order.begin(), order.end()).size(), pairs.size());
    std::vector<SetPair> ordered;
    ordered.reserve(order.size());
    for (const size_t place : order) ordered.push_back(pairs.at(place));
    EXPECT_EQ(Follow(ordered, scenario), scenario["uploads"].get<size_t>());
  }
}

TEST(SetPlan, ReleasesASetAfterItsLastPairEvenIfThatIsSkipped) {
  SetPlan plan({{0, 1}, {1, 2}, {2, 3}, {4, 4}}, 100, 100);
  plan.Next(1, 1);
  EXPECT_EQ(plan.Next(1, 1).release, std::vector<size_t>{0});
  plan.Skip();
  EXPECT_EQ(plan.Next(1, 1).release, (std::vector<size_t>{2, 1}));
}

}  // namespace
}  // namespace fovea::client::internal
