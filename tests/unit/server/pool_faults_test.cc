// What the pool does when a device fails or hangs.
#include <gmock/gmock.h>

#include <thread>

#include "pool_fixture.h"

namespace fovea::pool {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST_F(PoolTest, AFailedWarmUpIsAFaultOfTheDevice) {
  Start(1);
  ExtractTask task = MakeTask();
  task.warm_up = [](Workspace&) { throw Error(Reason::kDeviceFault, "wrong results"); };
  EXPECT_EQ(ReasonOf(Submit(task).get()), Reason::kDeviceFault);
  ExpectRight(Submit(MakeTask()).get());
  EXPECT_THAT(changes_, ElementsAre(kHealthy, kQuarantined, kHealthy));
}

TEST_F(PoolTest, BadInputDoesNotCountAgainstTheDevice) {
  Start(1);
  ExtractTask task = MakeTask();
  task.options.algorithm = SiftOptions{.layers = 0};
  EXPECT_EQ(ReasonOf(Submit(task).get()), Reason::kInvalidOption);
  EXPECT_THAT(changes_, ElementsAre(kHealthy));
}

TEST_F(PoolTest, AFaultedTaskMovesToAnotherDeviceAndTheFirstRecovers) {
  Start(2, 2);
  faults_.Set("lose.any.once");
  ExpectRight(Submit(MakeTask()).get());
  WaitUntil([&] { return Count(kHealthy) == 2; });
  EXPECT_THAT(changes_, ElementsAre(kHealthy, kHealthy, kQuarantined, kHealthy));
  for (const DeviceStatus& device : pool_->devices()) EXPECT_EQ(device.tasks, 1);
}

TEST_F(PoolTest, ATaskIsTriedElsewhereOnlyOnce) {
  Start(2);
  faults_.Set("lose.0.once");
  faults_.Set("lose.1.once");
  const Completion twice = Submit(MakeTask()).get();
  EXPECT_EQ(ReasonOf(twice), Reason::kDeviceFault);
  EXPECT_TRUE(twice.blamed);
  EXPECT_EQ(TasksStarted(), 2);
  ExpectRight(Submit(MakeTask()).get());
}

TEST_F(PoolTest, ADeviceThatKeepsFailingDiesAndFailsTheQueue) {
  Start(1);
  auto running = Occupy();
  auto queued = Submit(MakeTask());
  faults_.Set("lose.0");
  faults_.Clear("hold.any");
  EXPECT_EQ(ReasonOf(running.get()), Reason::kDeviceFault);
  EXPECT_EQ(ReasonOf(queued.get()), Reason::kUnavailable);
  EXPECT_EQ(ReasonOf(Submit(MakeTask()).get()), Reason::kUnavailable);
  EXPECT_THAT(changes_, ElementsAre(kHealthy, kQuarantined, kQuarantined, kQuarantined, kDead));
}

TEST_F(PoolTest, ADeviceThatGivesWrongResultsFailsItsSelfTest) {
  settings_.test_at_start = true;
  faults_.Set("skip.1");
  Start(2);
  EXPECT_EQ(pool_->devices()[0].state, kHealthy);
  EXPECT_EQ(pool_->devices()[1].state, kDead);
  EXPECT_THAT(pool_->devices()[1].cause, HasSubstr("wrong results"));
}

TEST_F(PoolTest, AFailedAllocationIsTriedOnceMoreAndHarmsNothing) {
  Start(1, 2);
  faults_.Set("exhaust.0.once");
  ExpectRight(Submit(MakeTask()).get());
  faults_.Set("allocate.0");
  EXPECT_NE(AllocateHost(pool_->Place({}), 1 << 24), nullptr);
  faults_.Clear("allocate.0");
  faults_.Set("exhaust.0");
  EXPECT_EQ(ReasonOf(Submit(MakeTask()).get()), Reason::kOutOfMemory);
  EXPECT_EQ(TasksStarted(), 4);
  faults_.Clear("exhaust.0");
  ExpectRight(Submit(MakeTask()).get());
  EXPECT_THAT(changes_, ElementsAre(kHealthy));
}

// Hangs on the first device, and ends at once on any other.
struct HangingTask : Task {
  std::string_view kind() const override { return "hanging"; }
  std::vector<Result> Run(std::span<const std::shared_ptr<const Task>> /*batch*/,
                          Workspace& workspace) const override {
    while (workspace.limit_bytes > 1000) std::this_thread::sleep_for(std::chrono::hours(1));
    return {{}};
  }
};

TEST_F(PoolTest, TheWatchdogWritesOffAHungDeviceBlamesTheFirstToStallAndMovesTheRest) {
  settings_.timeout = Seconds(2);
  settings_.members = {{faults_.devices()[0], 2, kBudgetBytes}, {faults_.devices()[1], 1, 1000}};
  Start(0);
  HangingTask task;
  task.caller = std::make_shared<Caller>();
  task.cost.device_bytes = 2000;  // Only the first device has room for it.
  task.placement = pool_->Place(task.cost);
  auto guilty = Submit(task);
  WaitUntil([&] { return pool_->devices()[0].busy > Seconds(0.5); });
  task.cost.device_bytes = 0;
  auto innocent = Submit(task);

  const Completion completion = guilty.get();
  EXPECT_EQ(ReasonOf(completion), Reason::kDeviceFault);
  EXPECT_TRUE(completion.blamed);
  EXPECT_EQ(ReasonOf(innocent.get()), std::nullopt);
  EXPECT_EQ(pool_->devices()[0].tasks, 2);
  EXPECT_EQ(pool_->devices()[0].state, kDead);
}

}  // namespace
}  // namespace fovea::pool
