#include "fovea/client/internal/set_plan.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace fovea::client::internal {
namespace {

constexpr size_t kSets = 10;

// Follows a plan for sets of one byte, checks it at each step, and returns how many were sent.
size_t Follow(const std::vector<SetPair>& pairs, uint64_t most_bytes, size_t most_sets = kSets) {
  SetPlan plan(std::vector<uint64_t>(kSets, 1), pairs, most_bytes, most_sets);
  std::set<size_t> held;
  size_t sent = 0;
  for (const SetPair& pair : pairs) {
    const SetPlan::Step step = plan.Next();
    for (const size_t set : step.release) EXPECT_EQ(held.erase(set), 1);
    for (const size_t set : step.send) EXPECT_TRUE(held.insert(set).second);
    sent += step.send.size();
    EXPECT_TRUE(held.contains(pair.query) && held.contains(pair.train));
    EXPECT_LE(held.size(), std::max<size_t>(2, std::min<size_t>(most_bytes, most_sets)));
  }
  return sent;
}

TEST(SetPlan, SendsEachSetOnceWhenAllFitAndKeepsToTheLimitsWhenNot) {
  std::mt19937 random(1);
  std::vector<SetPair> pairs(500);
  for (SetPair& pair : pairs) pair = {random() % kSets, random() % kSets};
  EXPECT_EQ(Follow(pairs, kSets), kSets);
  EXPECT_EQ(Follow(pairs, 5), Follow(pairs, kSets, 5));
  EXPECT_LT(Follow(pairs, 5), Follow(pairs, 0));
}

TEST(SetPlan, ReleasesASetAfterItsLastPair) {
  SetPlan plan({1, 1, 1}, {{0, 1}, {1, 2}}, 100, 100);
  plan.Next();
  EXPECT_EQ(plan.Next().release, std::vector<size_t>{0});
}

TEST(SetPlan, MakesRoomWithTheSetThatIsNeededLatest) {
  EXPECT_EQ(Follow({{0, 1}, {2, 2}, {0, 0}, {1, 1}}, 2), 4);
}

}  // namespace
}  // namespace fovea::client::internal
