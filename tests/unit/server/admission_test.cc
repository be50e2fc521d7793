#include "fovea/pipeline/admission.h"

#include <gtest/gtest.h>

#include <deque>
#include <random>
#include <thread>
#include <vector>

#include "fovea/faults/faults.h"
#include "fovea/pipeline/duration_estimator.h"

namespace fovea::server {
namespace {

using fovea::testing::WaitUntil;
using Tickets = std::deque<std::shared_ptr<Ticket>>;
using enum Ticket::State;

// 1200 bytes for work, of which a quarter is 300.
constexpr AdmissionSettings kSettings = {
    .budget_bytes = 1600, .max_wait = Seconds(1000), .slow_reading = Seconds(1000)};

std::shared_ptr<Account> Stream() { return std::make_shared<Account>(true); }
std::shared_ptr<Account> Single() { return std::make_shared<Account>(false); }

// Admits images for as long as they are granted. The last one waits.
Tickets Fill(Admission& admission, const std::function<std::shared_ptr<Account>()>& account,
             Demand demand) {
  Tickets tickets;
  while (tickets.emplace_back(admission.Admit(account(), demand, {}))->state() == kGranted)
    continue;
  return tickets;
}

TEST(Admission, WakesAWaiterWhenMemoryIsReleased) {
  Admission admission(kSettings);
  int wakes = 0;
  auto first = admission.Admit(Single(), {1000}, [&] { ++wakes; });
  const auto second = admission.Admit(Single(), {300}, [&] { ++wakes; });
  EXPECT_EQ(second->state(), kWaiting);
  EXPECT_EQ(admission.usage().reserved_bytes, 1000);

  first->KeepOnly(900);
  EXPECT_EQ(second->state(), kGranted);
  EXPECT_EQ(wakes, 1);
  first.reset();
  EXPECT_EQ(admission.usage().reserved_bytes, 300);
}

TEST(Admission, SmallImagesPassALargeOneOnlyWhileItWouldWaitAnyway) {
  Admission admission(kSettings);
  auto inside = admission.Admit(Single(), {100}, {});
  const auto large = admission.Admit(Stream(), {1200}, {});
  auto passer = admission.Admit(Single(), {1}, {});
  EXPECT_EQ(passer->state(), kGranted);
  EXPECT_EQ(admission.Admit(Single(), {1, Seconds(9), false}, {})->state(), kWaiting);

  inside.reset();
  EXPECT_EQ(admission.Admit(Single(), {1}, {})->state(), kWaiting);
  passer.reset();
  EXPECT_EQ(large->state(), kGranted);
}

TEST(Admission, ALargeSingleCallGetsInBesideABatch) {
  Admission admission(kSettings);
  auto account = Stream();
  Tickets batch = Fill(admission, [&] { return account; }, {100});
  EXPECT_EQ(admission.usage().reserved_bytes, 300);
  const auto large = admission.Admit(Single(), {1150}, {});
  while (batch.size() > 1) {
    EXPECT_EQ(large->state(), kWaiting);
    batch.pop_front();
  }
  EXPECT_EQ(large->state(), kGranted);
}

TEST(Admission, StreamsLeaveMemoryAndTimeForSingleCalls) {
  for (const Demand demand : {Demand{100}, Demand{1, Seconds(100)}}) {
    Admission admission(kSettings);
    const Tickets streams = Fill(admission, Stream, demand);
    EXPECT_EQ(streams.back()->state(), kWaiting);
    EXPECT_FALSE(admission.usage().full);
    const auto first = admission.Admit(Single(), demand, {});
    EXPECT_EQ(first->state(), kGranted);
    EXPECT_EQ(admission.Admit(Single(), demand, {})->state(), kGranted);
  }
}

TEST(Admission, AFloodOfSingleCallsLeavesAStreamItsTurn) {
  Admission admission(kSettings);
  Tickets singles = Fill(admission, Single, {50});
  while (!admission.usage().full) singles.push_back(admission.Admit(Single(), {50}, {}));
  const auto stream = admission.Admit(Stream(), {50}, {});
  int turns = 0;
  for (; turns < 100 && stream->state() == kWaiting; ++turns) {
    singles.push_back(admission.Admit(Single(), {50}, {}));
    singles.pop_front();
  }
  EXPECT_LE(turns, 9);
}

TEST(Admission, ASingleCallStopsWaitingForMemoryThatNobodyReleases) {
  Admission admission({.budget_bytes = 1600, .max_wait = Seconds(0.05)});
  const auto inside = admission.Admit(Stream(), {1000}, {});
  const auto stream = admission.Admit(Stream(), {1000}, {});
  const auto single = admission.Admit(Single(), {1000}, {});
  WaitUntil([&] { return single->state() == kRefused; });
  EXPECT_EQ(stream->state(), kWaiting);
}

TEST(Admission, AStreamGetsNoMoreUntilItReadsItsResults) {
  Admission admission(kSettings);
  const auto account = Stream();
  auto unread = admission.Admit(account, {100}, {});
  unread->KeepOnly(50);
  const auto next = admission.Admit(account, {1}, {});
  EXPECT_EQ(next->state(), kWaiting);
  EXPECT_EQ(admission.Admit(Stream(), {1100}, {})->state(), kGranted);
  unread.reset();
  EXPECT_EQ(next->state(), kGranted);
}

TEST(Admission, SlowReadersShareAQuarter) {
  Admission admission({.budget_bytes = 1600, .slow_reading = Seconds(-1)});
  const auto slow_reader = [&] {
    auto account = Stream();
    admission.Admit(account, {1}, {})->KeepOnly(1);
    return account;
  };
  Tickets slow = Fill(admission, slow_reader, {100});
  EXPECT_EQ(admission.usage().reserved_bytes, 300);
  EXPECT_EQ(admission.Admit(Stream(), {900}, {})->state(), kGranted);
  slow.pop_front();
  EXPECT_EQ(slow.back()->state(), kGranted);
}

TEST(Admission, WorkThatOutgrowsItsEstimateTakesMoreOrWaitsAtTheFront) {
  Admission admission(kSettings);
  auto dense = admission.Admit(Stream(), {100}, {});
  auto other = admission.Admit(Stream(), {100}, {});
  const auto large = admission.Admit(Stream(), {1100}, {});
  EXPECT_TRUE(dense->TryGrow(1100));
  EXPECT_FALSE(dense->TryGrow(1190));
  int wakes = 0;
  ASSERT_TRUE(dense->Grow(20, 1190, [&] { ++wakes; }));
  EXPECT_EQ(admission.usage().reserved_bytes, 120);
  EXPECT_FALSE(other->Grow(20, 1190, {})) << "they would wait for each other";
  other.reset();
  EXPECT_EQ(dense->state(), kGranted);
  EXPECT_EQ(wakes, 1);
}

TEST(Admission, ACallerThatLeavesStopsWaiting) {
  Admission admission(kSettings);
  const auto inside = admission.Admit(Stream(), {1200}, {});
  const auto account = Stream();
  const auto waiting = admission.Admit(account, {1}, {});
  admission.Close(*account);
  EXPECT_EQ(waiting->state(), kRefused);
}

TEST(Admission, SetsCountAsTheyArriveAndBorrowAThirdOfTheMemoryForWork) {
  Admission admission(kSettings);
  auto set = admission.TryReserveSet(400);
  const auto rival = admission.TryReserveSet(400);
  ASSERT_TRUE(set && rival);
  auto image = admission.Admit(Single(), {900}, {});
  ASSERT_TRUE(set->Grow(0, 400, {}));
  EXPECT_EQ(set->state(), kWaiting);
  EXPECT_FALSE(rival->Grow(0, 1, {}));
  EXPECT_FALSE(admission.TryReserveSet(1));
  image.reset();
  EXPECT_EQ(set->state(), kGranted);
}

TEST(Admission, AnImageThatSetsShutOutStopsThemGrowingAndHoldsUpNobody) {
  Admission admission(kSettings);
  auto set = admission.TryReserveSet(100);
  ASSERT_TRUE(set->Grow(0, 100, {}));
  EXPECT_FALSE(admission.usage().sets_shut_out_work);
  EXPECT_EQ(admission.Admit(Single(), {1101}, {})->state(), kRefused);
  EXPECT_TRUE(admission.usage().sets_shut_out_work);

  const auto large = admission.Admit(Stream(), {1101}, {});
  EXPECT_FALSE(admission.TryReserveSet(1));
  EXPECT_EQ(admission.Admit(Stream(), {1000, Seconds(9), false}, {})->state(), kGranted);
  set.reset();
  EXPECT_EQ(large->state(), kGranted);
}

TEST(Admission, ABatchsBacklogCountsAsOneImageForANewCaller) {
  Admission admission(kSettings);
  auto account = Stream();
  const Tickets batch = Fill(admission, [&] { return account; }, {1, Seconds(200)});
  EXPECT_EQ(batch.size(), 5);
  EXPECT_EQ(admission.usage().expected_wait, Seconds(200));
  EXPECT_EQ(admission.Admit(Single(), {1, Seconds(200)}, {})->state(), kGranted);
}

TEST(Admission, RefusesASingleCallWhenTheExpectedWaitIsTooLong) {
  Admission admission(kSettings);
  Tickets singles = Fill(admission, Single, {1, Seconds(400)});
  EXPECT_EQ(singles.size(), 4);
  EXPECT_EQ(singles.back()->state(), kRefused);
  EXPECT_TRUE(admission.usage().full);
  EXPECT_EQ(admission.RetryDelay(), Seconds(5));
  singles[0]->KeepOnly(1);
  EXPECT_FALSE(admission.usage().full);
}

TEST(Admission, LongWorkKeepsTheDeviceFedAndLetsShortWorkIn) {
  Admission admission(kSettings);
  const Tickets singles = Fill(admission, Single, {1, Seconds(6000), false});
  EXPECT_EQ(singles.size(), 3);
  EXPECT_EQ(admission.Admit(Single(), {1}, {})->state(), kGranted);
}

TEST(Admission, BoundsTheNumberOfImages) {
  Admission admission({.max_unfinished = 2});
  EXPECT_EQ(Fill(admission, Single, {}).size(), 3);
}

TEST(Admission, RacingCallersAllGetInAndStayInsideTheBudget) {
  Admission admission(kSettings);
  const auto call = [&](uint64_t seed) {
    std::mt19937 random(seed);
    const auto account = seed % 2 == 0 ? Stream() : Single();
    for (int i = 0; i < 300; ++i) {
      const size_t bytes = random() % 1201;
      const auto ticket =
          admission.Admit(account, {bytes, Seconds(random() % 8), random() % 2 == 0}, {});
      while (ticket->state() == kWaiting)
        std::this_thread::sleep_for(std::chrono::microseconds(50));
      ASSERT_EQ(ticket->state(), kGranted);
      if (i % 4 == 0 && ticket->Grow(bytes / 4, bytes + (1200 - bytes) / 2, {})) {
        while (ticket->state() == kWaiting)
          std::this_thread::sleep_for(std::chrono::microseconds(50));
      }
      ASSERT_LE(admission.usage().reserved_bytes, admission.work_bytes());
      ticket->KeepOnly(bytes / 2);
    }
  };
  {
    std::vector<std::jthread> callers;
    while (callers.size() < 6) callers.emplace_back(call, callers.size());
  }
  EXPECT_EQ(admission.usage().reserved_bytes, 0);
  EXPECT_EQ(admission.usage().expected_wait, Seconds(0));
}

TEST(DurationEstimator, LearnsADeviceAndShrugsOffOneSlowImage) {
  DurationEstimator estimator(Seconds(200e-9));
  for (int i = 0; i < 100; ++i) estimator.Observe(1e6, Seconds(0.002));
  EXPECT_NEAR(estimator.Predict(1e7).count(), 0.02, 0.001);
  estimator.Observe(1e6, Seconds(30));
  EXPECT_LT(estimator.Predict(1e6).count(), 0.003);
}

}  // namespace
}  // namespace fovea::server
