#include "fovea/client/internal/pair_tracker.h"

#include <gtest/gtest.h>

namespace fovea::client::internal {
namespace {

class PairTrackerTest : public ::testing::Test {
 protected:
  size_t Take(const int& stream) { return tracker_.TakeBlock(&stream, {}).size(); }
  size_t NextIndex(const int& stream) { return tracker_.TakePair(&stream).value().index; }
  PairTracker::News News() { return tracker_.WaitForNews({}); }

  PairTracker tracker_;
  int first_ = 0;
  int second_ = 0;
};

TEST_F(PairTrackerTest, WantsOnePartAheadAndCountsThroughAll) {
  EXPECT_TRUE(News().wants_part);
  tracker_.Add(std::vector<SetPair>(3));
  EXPECT_FALSE(News().wants_part);
  EXPECT_EQ(Take(first_), 3);
  EXPECT_TRUE(News().wants_part);
  tracker_.Add(std::vector<SetPair>(2));
  EXPECT_EQ(Take(second_), 2);
  EXPECT_EQ(NextIndex(second_), 3);
}

TEST_F(PairTrackerTest, IdleStreamTakesTheLaterHalfOfWhatIsWorthSharing) {
  tracker_.Add(std::vector<SetPair>(30));
  tracker_.Close();
  EXPECT_EQ(Take(first_), 30);
  EXPECT_EQ(NextIndex(first_), 0);
  EXPECT_EQ(NextIndex(first_), 1);
  EXPECT_EQ(Take(second_), 14);
  EXPECT_EQ(NextIndex(second_), 16);
  const int third = 0;
  EXPECT_EQ(Take(third), 0);
}

TEST_F(PairTrackerTest, WhatAStreamLeavesGoesToTheNextInItsOrder) {
  tracker_.Add(std::vector<SetPair>(2));
  tracker_.Close();
  Take(first_);
  EXPECT_TRUE(tracker_.Leave(&first_, std::vector{tracker_.TakePair(&first_).value()}));
  EXPECT_EQ(Take(second_), 2);
  for (const size_t index : {0, 1}) {
    EXPECT_EQ(NextIndex(second_), index);
    tracker_.Answer({});
  }
  EXPECT_FALSE(News().is_done);
  EXPECT_FALSE(tracker_.Leave(&second_, {}));
  EXPECT_TRUE(News().is_done);
}

}  // namespace
}  // namespace fovea::client::internal
