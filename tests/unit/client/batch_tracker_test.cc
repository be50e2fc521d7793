#include "fovea/client/internal/batch_tracker.h"

#include <future>

#include "fovea/client/internal/wire.h"
#include "fovea/client_testing/support.h"

namespace fovea::client::internal {
namespace {

void AddImage(BatchTracker& tracker, size_t index, size_t bytes = 10) {
  Request request;
  request.image.set_data(std::string(bytes, 'x'));
  tracker.Add(index, ToBatchMessage(index, request));
}

size_t Take(BatchTracker& tracker, BatchTracker::StreamId stream = {}) {
  return tracker.TakeWork(stream, {}, Clock::now()).value().index;
}

// A loaded machine can make this miss a failure, but cannot make it fail.
template <typename T>
bool StillWaits(const std::future<T>& future) {
  return future.wait_for(milliseconds(50)) == std::future_status::timeout;
}

TransientError Broken() { return {Reason::kUnavailable, "broken"}; }

TEST(BatchTrackerTest, HasNoRoomUntilTheCallerTakesAnOutcome) {
  BatchTracker tracker({.max_images = 2}, {});
  AddImage(tracker, 0);
  AddImage(tracker, 1);
  std::future room = std::async(std::launch::async, [&] { return tracker.WaitForRoom(); });
  tracker.Answer({0}, {.index = Take(tracker)});
  EXPECT_TRUE(StillWaits(room));
  EXPECT_EQ(tracker.Next().value().index, 0);
  EXPECT_TRUE(room.get());
}

TEST(BatchTrackerTest, HasNoRoomWhileRequestsFillTheByteLimit) {
  BatchTracker tracker({.max_bytes = 1000}, {});
  AddImage(tracker, 0, 5000);
  std::future room = std::async(std::launch::async, [&] { return tracker.WaitForRoom(); });
  EXPECT_TRUE(StillWaits(room));
  tracker.Answer({0}, {.index = Take(tracker)});
  EXPECT_TRUE(room.get());
}

TEST(BatchTrackerTest, StopsReceivingWhileResultsFillTheByteLimit) {
  BatchTracker tracker({.max_bytes = 1000}, {});
  const Result large = RandomResult(100, {}, false);
  AddImage(tracker, 0);
  AddImage(tracker, 1);
  tracker.Answer({0}, {.index = Take(tracker), .result = large});
  std::future second = std::async(
      std::launch::async, [&] { tracker.Answer({0}, {.index = Take(tracker), .result = large}); });
  EXPECT_TRUE(StillWaits(second));
  EXPECT_EQ(tracker.Next().value().index, 0);
  EXPECT_EQ(tracker.Next().value().index, 1);
}

TEST(BatchTrackerTest, ResendsOnlyWhatIsUnansweredAndTakesOneAnswerEach) {
  BatchTracker tracker({}, {});
  for (size_t index = 0; index < 3; ++index) {
    AddImage(tracker, index);
    Take(tracker);
  }
  tracker.Answer({0}, {.index = 1});
  tracker.ResendUnanswered({0}, Broken());
  EXPECT_EQ(Take(tracker), 0);
  EXPECT_EQ(Take(tracker), 2);
  EXPECT_TRUE(Fails([&] { tracker.Answer({0}, {.index = 1}); }, Reason::kInternal, "not awaiting"));
}

TEST(BatchTrackerTest, StreamTakesNoMoreThanItsShare) {
  BatchTracker tracker({}, {});
  tracker.ShareAmong(2);
  for (size_t index = 0; index < 4; ++index) AddImage(tracker, index);
  Take(tracker);
  Take(tracker);
  std::future third = std::async(std::launch::async, [&] { return Take(tracker); });
  EXPECT_TRUE(StillWaits(third));
  EXPECT_EQ(Take(tracker, {1}), 2);
  tracker.Answer({0}, {.index = 0});
  EXPECT_EQ(third.get(), 3);
}

TEST(BatchTrackerTest, BrokenStreamGivesUpOnlyItsOwnImages) {
  BatchTracker tracker({}, {});
  AddImage(tracker, 0);
  AddImage(tracker, 1);
  Take(tracker, {0});
  Take(tracker, {1});
  tracker.ResendUnanswered({1}, Broken());
  EXPECT_EQ(Take(tracker, {2}), 1);
  EXPECT_TRUE(tracker.AwaitsAnswers({0}));
  EXPECT_TRUE(Fails([&] { tracker.Answer({1}, {.index = 1}); }, Reason::kInternal, "not awaiting"));
}

TEST(BatchTrackerTest, ImageThatBreaksEveryStreamFailsAlone) {
  BatchTracker tracker({}, {.max_retries = 2});
  AddImage(tracker, 0);
  AddImage(tracker, 1);
  for (int attempt = 0; attempt < 3; ++attempt) {
    ASSERT_EQ(Take(tracker), 0);
    ASSERT_EQ(Take(tracker), 1);
    tracker.ResendUnanswered({0}, Broken());
  }
  EXPECT_STREQ(tracker.Next().value().error.value().what(), "broken (gave up after 3 attempts)");
  EXPECT_EQ(Take(tracker), 1);
}

TEST(BatchTrackerTest, SuspectHasItsServerToItself) {
  BatchTracker tracker({}, {});
  for (size_t index = 0; index < 3; ++index) AddImage(tracker, index);
  Take(tracker, {0});
  Take(tracker, {1});
  tracker.ResendUnanswered({0}, TransientError::Loss("cut"));
  const auto take_later = [&] {
    return std::async(std::launch::async, [&] { return Take(tracker); });
  };
  std::future suspect = take_later();
  EXPECT_TRUE(StillWaits(suspect));
  tracker.Answer({1}, {.index = 1});
  EXPECT_EQ(suspect.get(), 0);
  std::future next = take_later();
  EXPECT_TRUE(StillWaits(next));
  tracker.Answer({0}, {.index = 0});
  EXPECT_EQ(next.get(), 2);
}

TEST(BatchTrackerTest, SuspectEndsAStreamThatIsOlderThanItsLoss) {
  BatchTracker tracker({}, {});
  AddImage(tracker, 0);
  const Clock::time_point before = Clock::now();
  tracker.ResendUnanswered({Take(tracker)}, TransientError::Loss("cut"));
  EXPECT_FALSE(tracker.TakeWork({1}, {}, before));
  EXPECT_EQ(Take(tracker, {1}), 0);
}

TEST(BatchTrackerTest, DelayedImageDoesNotHoldUpOthers) {
  BatchTracker tracker({}, {});
  AddImage(tracker, 0);
  tracker.Resend({0}, Take(tracker), {Reason::kOverloaded, "full", std::chrono::hours(1)});
  std::future next = std::async(std::launch::async, [&] { return Take(tracker); });
  EXPECT_TRUE(StillWaits(next));
  AddImage(tracker, 1);
  EXPECT_EQ(next.get(), 1);
}

TEST(BatchTrackerTest, ReportsFailureAfterTheOutcomesThatCameFirst) {
  BatchTracker tracker({}, {});
  AddImage(tracker, 0);
  tracker.Answer({0}, {.index = Take(tracker)});
  tracker.Fail(std::make_exception_ptr(Broken()));
  tracker.Close();
  EXPECT_EQ(tracker.Next().value().index, 0);
  EXPECT_TRUE(Fails([&] { tracker.Next(); }, Reason::kUnavailable, "broken"));
}

}  // namespace
}  // namespace fovea::client::internal
