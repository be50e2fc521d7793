#include "fovea/client/internal/ledger.h"

#include <future>

#include "fovea/client/internal/wire.h"
#include "fovea/client_testing/support.h"

namespace fovea::client::internal {
namespace {

void AddImage(Ledger& ledger, size_t index, size_t bytes = 10) {
  Request request;
  request.image.set_data(std::string(bytes, 'x'));
  ledger.Add(index, ToBatchMessage(index, request));
}

size_t Take(Ledger& ledger, Ledger::StreamId stream = 0) {
  return ledger.TakeWork(stream, {}).value().index;
}

// A loaded machine can make this miss a failure, but cannot make it fail.
template <typename T>
bool StillWaits(const std::future<T>& future) {
  return future.wait_for(milliseconds(50)) == std::future_status::timeout;
}

TransientError Broken() { return {Reason::kUnavailable, "broken"}; }

TEST(LedgerTest, HasNoRoomUntilTheCallerTakesAnOutcome) {
  Ledger ledger({.max_images = 2}, {});
  AddImage(ledger, 0);
  AddImage(ledger, 1);
  std::future room = std::async(std::launch::async, [&] { return ledger.WaitForRoom(); });
  ledger.Answer(0, {.index = Take(ledger)});
  EXPECT_TRUE(StillWaits(room));
  EXPECT_EQ(ledger.Next().value().index, 0);
  EXPECT_TRUE(room.get());
}

TEST(LedgerTest, HasNoRoomWhileRequestsFillTheByteLimit) {
  Ledger ledger({.max_bytes = 1000}, {});
  AddImage(ledger, 0, 5000);
  std::future room = std::async(std::launch::async, [&] { return ledger.WaitForRoom(); });
  EXPECT_TRUE(StillWaits(room));
  ledger.Answer(0, {.index = Take(ledger)});
  EXPECT_TRUE(room.get());
}

TEST(LedgerTest, StopsReceivingWhileResultsFillTheByteLimit) {
  Ledger ledger({.max_bytes = 1000}, {});
  const Result large = RandomResult(100, {}, false);
  AddImage(ledger, 0);
  AddImage(ledger, 1);
  ledger.Answer(0, {.index = Take(ledger), .result = large});
  std::future second = std::async(
      std::launch::async, [&] { ledger.Answer(0, {.index = Take(ledger), .result = large}); });
  EXPECT_TRUE(StillWaits(second));
  EXPECT_EQ(ledger.Next().value().index, 0);
  EXPECT_EQ(ledger.Next().value().index, 1);
}

TEST(LedgerTest, ResendsOnlyWhatIsUnansweredAndTakesOneAnswerEach) {
  Ledger ledger({}, {});
  for (size_t index = 0; index < 3; ++index) {
    AddImage(ledger, index);
    Take(ledger);
  }
  ledger.Answer(0, {.index = 1});
  ledger.ResendUnanswered(0, Broken());
  EXPECT_EQ(Take(ledger), 0);
  EXPECT_EQ(Take(ledger), 2);
  EXPECT_TRUE(Fails([&] { ledger.Answer(0, {.index = 1}); }, Reason::kInternal, "not awaiting"));
}

TEST(LedgerTest, StreamTakesNoMoreThanItsShare) {
  Ledger ledger({}, {});
  ledger.ShareAmong(2);
  for (size_t index = 0; index < 4; ++index) AddImage(ledger, index);
  Take(ledger);
  Take(ledger);
  std::future third = std::async(std::launch::async, [&] { return Take(ledger); });
  EXPECT_TRUE(StillWaits(third));
  EXPECT_EQ(Take(ledger, 1), 2);
  ledger.Answer(0, {.index = 0});
  EXPECT_EQ(third.get(), 3);
}

TEST(LedgerTest, BrokenStreamGivesUpOnlyItsOwnImages) {
  Ledger ledger({}, {});
  AddImage(ledger, 0);
  AddImage(ledger, 1);
  Take(ledger, 0);
  Take(ledger, 1);
  ledger.ResendUnanswered(1, Broken());
  EXPECT_EQ(Take(ledger, 2), 1);
  EXPECT_TRUE(ledger.AwaitsAnswers(0));
  EXPECT_TRUE(Fails([&] { ledger.Answer(1, {.index = 1}); }, Reason::kInternal, "not awaiting"));
}

TEST(LedgerTest, ImageThatBreaksEveryStreamFailsAlone) {
  Ledger ledger({}, {.max_retries = 2});
  AddImage(ledger, 0);
  AddImage(ledger, 1);
  for (int attempt = 0; attempt < 3; ++attempt) {
    ASSERT_EQ(Take(ledger), 0);
    ASSERT_EQ(Take(ledger), 1);
    ledger.ResendUnanswered(0, Broken());
  }
  EXPECT_STREQ(ledger.Next().value().error.value().what(), "broken (gave up after 3 attempts)");
  EXPECT_EQ(Take(ledger), 1);
}

TEST(LedgerTest, DelayedImageDoesNotHoldUpOthers) {
  Ledger ledger({}, {});
  AddImage(ledger, 0);
  ledger.Resend(0, Take(ledger), {Reason::kOverloaded, "full", std::chrono::hours(1)});
  std::future next = std::async(std::launch::async, [&] { return Take(ledger); });
  EXPECT_TRUE(StillWaits(next));
  AddImage(ledger, 1);
  EXPECT_EQ(next.get(), 1);
}

TEST(LedgerTest, ReportsFailureAfterTheOutcomesThatCameFirst) {
  Ledger ledger({}, {});
  AddImage(ledger, 0);
  ledger.Answer(0, {.index = Take(ledger)});
  ledger.Fail(std::make_exception_ptr(Broken()));
  ledger.Close();
  EXPECT_EQ(ledger.Next().value().index, 0);
  EXPECT_TRUE(Fails([&] { ledger.Next(); }, Reason::kUnavailable, "broken"));
}

}  // namespace
}  // namespace fovea::client::internal
