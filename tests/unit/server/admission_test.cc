#include "fovea/pipeline/admission.h"

#include <gtest/gtest.h>

#include <random>
#include <semaphore>
#include <thread>
#include <vector>

#include "fovea/pipeline/pace.h"

namespace fovea::server {
namespace {

using Tickets = std::vector<std::unique_ptr<Ticket>>;

// 400 bytes of intake and 1200 for work, of which a caller's further images may fill 900.
constexpr AdmissionSettings kSettings = {.budget_bytes = 1600, .max_wait = Seconds(10)};

TEST(Admission, WakesAWaiterWhenMemoryIsReleased) {
  Admission admission(kSettings);
  int wakes = 0;
  auto first = admission.Admit(1, {1000}, [&] { ++wakes; });
  const auto second = admission.Admit(2, {300}, [&] { ++wakes; });
  EXPECT_TRUE(first->granted());
  EXPECT_FALSE(second->granted());
  EXPECT_EQ(admission.usage().reserved_bytes, 1000);

  first->KeepOnly(900);
  EXPECT_TRUE(second->granted());
  EXPECT_EQ(wakes, 1);
  first.reset();
  EXPECT_EQ(admission.usage().reserved_bytes, 300);
}

TEST(Admission, SmallImagesCannotOvertakeALargeOneThatWaits) {
  Admission admission(kSettings);
  const auto inside = admission.Admit(1, {100}, {});
  auto large = admission.Admit(2, {1200}, {});
  const auto small = admission.Admit(3, {1}, {});
  EXPECT_FALSE(small->granted());
  large.reset();
  EXPECT_TRUE(small->granted());
}

TEST(Admission, SetsBorrowAThirdOfTheMemoryForWork) {
  Admission admission(kSettings);
  auto set = admission.TryKeep(400);
  ASSERT_TRUE(set);
  EXPECT_FALSE(admission.TryKeep(1));
  const auto image = admission.Admit(1, {800}, {});
  const auto next = admission.Admit(2, {1}, {});
  EXPECT_TRUE(image->granted());
  EXPECT_FALSE(next->granted());
  set.reset();
  EXPECT_TRUE(next->granted());
  EXPECT_FALSE(admission.TryKeep(400));
}

TEST(Admission, NoImageIsLeftWaitingForASet) {
  Admission admission(kSettings);
  auto set = admission.TryKeep(100);
  EXPECT_THROW(admission.Admit(1, {1101}, {}), Error);

  auto inside = admission.Admit(1, {100}, {});
  const auto large = admission.Admit(2, {1100}, {});
  EXPECT_FALSE(admission.TryKeep(1));
  inside.reset();
  EXPECT_TRUE(large->granted());
}

TEST(Admission, ABatchLeavesMemoryForANewCaller) {
  Admission admission(kSettings);
  Tickets batch;
  while (batch.emplace_back(admission.Admit(1, {100}, {}))->granted()) continue;
  EXPECT_EQ(admission.usage().reserved_bytes, 900);
  EXPECT_TRUE(admission.Admit(2, {300}, {})->granted());
}

TEST(Admission, ABatchsBacklogCountsAsOneImageForANewCaller) {
  Admission admission(kSettings);
  Tickets batch;
  while (batch.emplace_back(admission.Admit(1, {1, Seconds(3)}, {}))->granted()) continue;
  EXPECT_EQ(batch.size(), 5);
  EXPECT_EQ(admission.usage().expected_wait, Seconds(3));
  EXPECT_TRUE(admission.Admit(2, {1, Seconds(3)}, {})->granted());
}

TEST(Admission, IsFullWhenTheExpectedWaitIsTooLong) {
  Admission admission(kSettings);
  Tickets singles;
  for (int caller = 0; caller < 3; ++caller) {
    EXPECT_FALSE(admission.usage().full);
    singles.push_back(admission.Admit(caller, {1, Seconds(4)}, {}));
  }
  EXPECT_TRUE(admission.usage().full);
  EXPECT_EQ(admission.RetryDelay(), Seconds(5));

  const auto late = admission.Admit(9, {1, Seconds(4)}, {});
  EXPECT_FALSE(late->granted());
  singles[0]->KeepOnly(1);
  EXPECT_TRUE(late->granted());
}

TEST(Admission, KeepsTheDeviceFedWithImagesThatEachOutlastTheLongestWait) {
  Admission admission(kSettings);
  const auto running = admission.Admit(1, {1, Seconds(60)}, {});
  const auto next = admission.Admit(2, {1, Seconds(60)}, {});
  EXPECT_TRUE(next->granted());
  EXPECT_FALSE(admission.Admit(3, {1, Seconds(60)}, {})->granted());
}

TEST(Admission, BoundsTheNumberOfImages) {
  Admission admission({.max_images = 2});
  const auto first = admission.Admit(1, {}, {});
  const auto second = admission.Admit(2, {}, {});
  EXPECT_TRUE(second->granted());
  EXPECT_FALSE(admission.Admit(3, {}, {})->granted());
}

TEST(Admission, AFullIntakeNeverKeepsWorkOut) {
  Admission admission(kSettings);
  auto upload = admission.Hold(400, {});
  const auto next = admission.Hold(1, {});
  EXPECT_FALSE(next->granted());
  EXPECT_EQ(admission.TryHold(1), nullptr);
  EXPECT_TRUE(admission.Admit(1, {1200}, {})->granted());
  upload.reset();
  EXPECT_TRUE(next->granted());
}

TEST(Admission, RacingCallersAllGetInAndStayInsideTheBudget) {
  Admission admission(kSettings);
  const auto call = [&](uint64_t caller) {
    std::mt19937 random(caller);
    for (int i = 0; i < 500; ++i) {
      std::counting_semaphore<> turn(0);
      const auto wait = [&](std::unique_ptr<Ticket> ticket) {
        while (!ticket->granted()) (void)turn.try_acquire_for(std::chrono::milliseconds(50));
        return ticket;
      };
      const auto intake = wait(admission.Hold(random() % 401, [&] { turn.release(); }));
      const Cost cost = {random() % 1201, Seconds(random() % 8)};
      const auto work = wait(admission.Admit(caller, cost, [&] { turn.release(); }));
      ASSERT_LE(admission.usage().reserved_bytes, kSettings.budget_bytes);
      work->KeepOnly(cost.bytes / 2);
    }
  };
  {
    std::vector<std::jthread> callers;
    while (callers.size() < 6) callers.emplace_back(call, callers.size());
  }
  EXPECT_EQ(admission.usage().reserved_bytes, 0);
  EXPECT_EQ(admission.usage().expected_wait, Seconds(0));
}

TEST(Pace, LearnsADeviceAndShrugsOffOneSlowImage) {
  Pace pace(Seconds(200e-9));
  for (int i = 0; i < 100; ++i) pace.Observe(1e6, Seconds(0.002));
  EXPECT_NEAR(pace.Predict(1e7).count(), 0.02, 0.001);
  pace.Observe(1e6, Seconds(30));
  EXPECT_LT(pace.Predict(1e6).count(), 0.003);
}

}  // namespace
}  // namespace fovea::server
