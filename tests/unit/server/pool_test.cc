// Where and when the pool runs a task.
#include <gmock/gmock.h>

#include <atomic>
#include <string>
#include <thread>

#include "fovea/opencl/context.h"
#include "pool_fixture.h"

namespace fovea::pool {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// Makes progress until its caller leaves.
struct EndlessTask : Task {
  explicit EndlessTask(std::shared_ptr<Caller> own) { caller = std::move(own); }

  std::string_view kind() const override { return "endless"; }
  std::vector<Result> Run(std::span<const std::shared_ptr<const Task>> /*batch*/,
                          Workspace& workspace) const override {
    while (true) {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
      workspace.checkpoint();
    }
  }
};

TEST_F(PoolTest, EveryLaneOfTwoDevicesWorksAtOnceAndGivesTheSameFeatures) {
  Start(2, 2);
  faults_.Set("hold.any");
  std::vector<std::future<Completion>> tasks;
  while (tasks.size() < 12) tasks.push_back(Submit(MakeTask(tasks.size())));
  WaitUntil([&] { return TasksStarted() == 4; });
  EXPECT_EQ(pool_->queued_tasks(), 8);
  EXPECT_EQ(pool_->devices()[1].tasks, 2);

  faults_.Clear("hold.any");
  for (size_t i = 0; i < tasks.size(); ++i) ExpectRight(tasks[i].get(), i);
  EXPECT_GT(pool_->devices()[1].busy, Seconds(0));
}

TEST_F(PoolTest, CallersTakeTurns) {
  Start(1);
  Occupy();
  std::string order;
  const auto batch = std::make_shared<Caller>();
  for (int i = 0; i < 3; ++i) Send(MakeTask(1, batch), [&](const auto&) { order += 'b'; });
  Send(MakeTask(), [&](const auto&) { order += 's'; });
  auto last = Submit(MakeTask(1, batch));
  faults_.Clear("hold.any");
  last.get();
  EXPECT_EQ(order, "bsbb");
}

TEST_F(PoolTest, RefusesATaskWhenTheQueueIsFull) {
  settings_.max_queued_tasks = 1;
  Start(1);
  Occupy();
  auto queued = Submit(MakeTask());
  EXPECT_EQ(ReasonOf(Submit(MakeTask()).get()), Reason::kOverloaded);
  faults_.Clear("hold.any");
  ExpectRight(queued.get());
}

TEST_F(PoolTest, TasksThatNobodyWantsNeverReachADevice) {
  Start(1);
  Occupy();
  const auto withdrawn = std::make_shared<Caller>();
  const auto cancelled = std::make_shared<Caller>();
  auto at_once = Submit(MakeTask(1, withdrawn));
  auto in_turn = Submit(MakeTask(1, cancelled));
  auto late = Submit(MakeTask(1, std::make_shared<Caller>(Clock::now())));
  cancelled->Cancel();
  pool_->Withdraw(*withdrawn);
  EXPECT_EQ(ReasonOf(at_once.get()), Reason::kCancelled);

  faults_.Clear("hold.any");
  EXPECT_EQ(ReasonOf(in_turn.get()), Reason::kCancelled);
  EXPECT_EQ(ReasonOf(late.get()), Reason::kDeadlineExceeded);
  EXPECT_EQ(TasksStarted(), 1);
}

TEST_F(PoolTest, ATaskLargerThanALanesShareHasTheDeviceToItself) {
  Start(1, 3);
  auto running = Occupy();
  ExtractTask task = MakeTask();
  task.cost.device_bytes = kBudgetBytes;
  auto large = Submit(task);
  WaitUntil([&] { return pool_->queued_tasks() == 0; });
  auto behind = Submit(MakeTask());
  EXPECT_EQ(behind.wait_for(std::chrono::milliseconds(50)), std::future_status::timeout);
  EXPECT_EQ(TasksStarted(), 1);

  faults_.Clear("hold.any");
  for (auto* each : {&running, &large, &behind}) ExpectRight(each->get());
}

TEST_F(PoolTest, ATaskMayOutgrowItsLanesShareButLeavesNothingOfIt) {
  settings_.members = {{faults_.devices()[0], 8, 4 << 20}};
  Start(0);
  ExpectRight(Submit(MakeTask()).get());
  EXPECT_EQ(pool_->devices()[0].held_bytes, 0);
}

TEST_F(PoolTest, ATaskThatOutgrowsTheWholeBudgetIsTriedAloneAndThenRefusedForGood) {
  settings_.members = {{faults_.devices()[0], 2, 500'000}};
  Start(0);
  const Completion completion = Submit(MakeTask()).get();
  ASSERT_EQ(ReasonOf(completion), Reason::kLimitExceeded);
  EXPECT_THAT(completion.result.error->what(), HasSubstr("--device-memory"));
  EXPECT_EQ(TasksStarted(), 2);
  EXPECT_THAT(changes_, ElementsAre(kHealthy));
}

TEST_F(PoolTest, TasksAreSpreadOverDevicesAndRunWhereTheyWerePlaced) {
  Start(2);
  const std::optional<Placement> first = pool_->Place({});
  const std::optional<Placement> second = pool_->Place({});
  ASSERT_EQ(second.value().index, 1 - first.value().index);
  for (uint64_t count = 1; count <= 5; ++count) {
    ExtractTask task = MakeTask();
    task.placement = second;
    ExpectRight(Submit(task).get());
    EXPECT_EQ(pool_->devices()[second->index].tasks, count);
  }
}

TEST_F(PoolTest, ADeviceTakesTheTasksOfABusyOne) {
  Start(2);
  ExtractTask task = MakeTask();
  task.placement = pool_->Place({});
  ASSERT_EQ(task.placement.value().index, 0);
  faults_.Set("hold.0");
  auto held = Submit(task);
  WaitUntil([&] { return faults_.Has("held.0"); });
  const Completion taken = Submit(task).get();
  faults_.Clear("hold.0");
  ExpectRight(taken);
  ExpectRight(held.get());
}

TEST_F(PoolTest, EveryIdleDeviceUnpinsALargeInputThatItNeverRan) {
  Start(2);
  std::vector<Placement> placements = {pool_->Place({}).value(), pool_->Place({}).value()};
  for (const Placement& each : placements) {
    AllocateHost(each, 100 << 20);
    EXPECT_GE(each.device.context().host_pool().pinned_bytes(), 100 << 20);
  }
  for (const Placement& each : placements) {
    const opencl::HostPool& pinned = each.device.context().host_pool();
    WaitUntil([&] { return pinned.pinned_bytes() == 0; });
  }
}

TEST_F(PoolTest, LongWorkIsNoHangLetsShortWorkByAndStopsWhenItsCallerLeaves) {
  Start(1);
  const auto caller = std::make_shared<Caller>();
  auto endless = Submit(EndlessTask(caller));
  ExpectRight(Submit(MakeTask()).get());

  ExtractTask long_task = MakeTask();
  long_task.cost.time = Seconds(60);
  auto patient = Submit(long_task);
  long_task.start_by = Clock::now();
  EXPECT_EQ(ReasonOf(Submit(long_task).get()), Reason::kOverloaded);
  EXPECT_EQ(pool_->queued_tasks(), 1);

  caller->Cancel();
  EXPECT_EQ(ReasonOf(endless.get()), Reason::kCancelled);
  ExpectRight(patient.get());
}

TEST_F(PoolTest, WhoeverCameDuringLongWorkGoesBeforeItsCallersNext) {
  Start(1);
  faults_.Set("hold.any");
  std::string order;
  const auto batch = std::make_shared<Caller>();
  for (int i = 0; i < 2; ++i) Send(MakeTask(1, batch), [&](const auto&) { order += 'b'; });
  WaitUntil([&] { return pool_->devices()[0].busy > 2 * kShortTask; });
  Send(MakeTask(), [&](const auto&) { order += 's'; });
  auto last = Submit(MakeTask(1, batch));
  faults_.Clear("hold.any");
  last.get();
  EXPECT_EQ(order, "bsb");
}

TEST_F(PoolTest, ShortWorkPassesALargeTaskThatWaitsForTheWholeDevice) {
  Start(1, 2);
  const auto caller = std::make_shared<Caller>();
  auto endless = Submit(EndlessTask(caller));
  WaitUntil([&] { return TasksStarted() == 1; });
  ExtractTask task = MakeTask();
  task.cost.device_bytes = kBudgetBytes;
  auto large = Submit(task);
  WaitUntil([&] { return pool_->queued_tasks() == 0; });
  ExpectRight(Submit(MakeTask()).get());
  caller->Cancel();
  EXPECT_EQ(ReasonOf(endless.get()), Reason::kCancelled);
  ExpectRight(large.get());
}

TEST_F(PoolTest, TheWatchdogTimesStepsAndNotTasks) {
  settings_.timeout = Seconds(0.5);
  Start(1);
  const auto caller = std::make_shared<Caller>(After(3 * settings_.timeout));
  EXPECT_EQ(ReasonOf(Submit(EndlessTask(caller)).get()), Reason::kDeadlineExceeded);
  EXPECT_THAT(changes_, ElementsAre(kHealthy));
}

TEST_F(PoolTest, AWarmUpRunsOnceOutlastsTheTimeoutAndLetsShortWorkBy) {
  static std::atomic<int> warm_ups;
  static std::atomic<bool> built;
  warm_ups = 0;
  built = false;
  settings_.timeout = Seconds(0.2);
  Start(1);
  const auto endless = [&] {
    EndlessTask task(std::make_shared<Caller>(After(5 * settings_.timeout)));
    task.warm_up = [](Workspace&) {
      ++warm_ups;
      WaitUntil([] { return built.load(); });
    };
    return task;
  };
  auto first = Submit(endless());
  WaitUntil([&] { return pool_->devices()[0].busy > 3 * settings_.timeout; });
  ExpectRight(Submit(MakeTask()).get());
  built = true;
  EXPECT_EQ(ReasonOf(first.get()), Reason::kDeadlineExceeded);
  EXPECT_EQ(ReasonOf(Submit(endless()).get()), Reason::kDeadlineExceeded);
  EXPECT_EQ(warm_ups, 1);
  EXPECT_THAT(changes_, ElementsAre(kHealthy));
}

TEST_F(PoolTest, StoppingFailsQueuedTasksAndFinishesRunningOnes) {
  Start(1);
  auto running = Occupy();
  auto queued = Submit(MakeTask());
  const std::jthread stopper([&] { pool_.reset(); });
  EXPECT_EQ(ReasonOf(queued.get()), Reason::kUnavailable);
  faults_.Clear("hold.any");
  ExpectRight(running.get());
}

}  // namespace
}  // namespace fovea::pool
