#include "fovea/pool/pool.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <future>
#include <string>
#include <thread>
#include <vector>

#include "fovea/extract/extractor.h"
#include "fovea/faults/faults.h"
#include "fovea/opencl/context.h"
#include "fovea/pipeline/extract_task.h"
#include "fovea/pipeline/stages.h"
#include "fovea/testing/images.h"

namespace fovea::pool {
namespace {

using fovea::testing::WaitUntil;
using server::ExtractTask;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using enum DeviceState;

constexpr size_t kBudgetBytes = size_t{256} << 20;

std::optional<Reason> ReasonOf(const Completion& completion) {
  const std::optional<Error>& error = completion.result.error;
  return error ? std::optional(error->reason()) : std::nullopt;
}

Features FeaturesOf(const Completion& completion) {
  return std::any_cast<Features>(completion.result.value);
}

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

class PoolTest : public ::testing::Test {
 protected:
  void TearDown() override {
    faults_.Clear("hold.any");
    pool_.reset();
  }

  void Start(size_t devices, size_t lanes = 1) {
    for (size_t i = 0; i < devices; ++i) {
      settings_.members.push_back({faults_.devices().at(i), lanes, kBudgetBytes});
    }
    settings_.on_change = [this](const DeviceStatus& device) { changes_.push_back(device.state); };
    pool_.emplace(settings_);
    WaitUntil([&] { return Count(kStarting) == 0; });
  }

  size_t Count(DeviceState state) const {
    return std::ranges::count(pool_->devices(), state, &DeviceStatus::state);
  }

  uint64_t TasksStarted() const {
    uint64_t tasks = 0;
    for (const DeviceStatus& device : pool_->devices()) tasks += device.tasks;
    return tasks;
  }

  static ExtractTask MakeTask(uint32_t seed = 1,
                              std::shared_ptr<Caller> caller = std::make_shared<Caller>(),
                              Size size = {96, 64}) {
    const auto image = std::make_shared<testing::TestImage>(testing::Texture(size, seed));
    ExtractTask task;
    task.caller = std::move(caller);
    task.input = {image->view()};
    task.input_storage = image;
    return task;
  }

  template <typename Kind>
  void Send(Kind task, Pool::Done done) {
    pool_->Submit(std::make_shared<Kind>(std::move(task)), std::move(done));
  }

  template <typename Kind>
  std::future<Completion> Submit(Kind task) {
    auto promise = std::make_shared<std::promise<Completion>>();
    Send(std::move(task), [promise](Completion done) { promise->set_value(std::move(done)); });
    return promise->get_future();
  }

  // A task that stays on the first device until "hold.any" is cleared.
  std::future<Completion> Occupy() {
    faults_.Set("hold.any");
    auto task = Submit(MakeTask());
    WaitUntil([&] { return faults_.Has("held.0"); });
    return task;
  }

  void ExpectRight(const Completion& completion, uint32_t seed = 1) {
    ASSERT_EQ(ReasonOf(completion), std::nullopt) << completion.result.error->what();
    if (!alone_) alone_.emplace(opencl::Device(faults_.devices()[0]));
    const Features expected = alone_->Extract(MakeTask(seed).input, {});
    const Features features = FeaturesOf(completion);
    EXPECT_GT(features.size(), 10);
    EXPECT_TRUE(std::ranges::equal(features.keypoints, expected.keypoints));
    EXPECT_TRUE(std::ranges::equal(features.descriptors, expected.descriptors));
  }

  testing::Faults faults_;
  PoolSettings settings_{
      .self_test = server::SelfTest, .test_at_start = false, .quarantine = Seconds(0.001)};
  std::vector<DeviceState> changes_;
  std::optional<Pool> pool_;
  std::optional<Extractor> alone_;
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

class SharingPoolTest : public PoolTest {
 protected:
  SharingPoolTest() {
    settings_.batch_pixels = 4 * 96 * 64;
    Start(1);
  }

  // Queues five tasks that are alike, with `between` after the first, behind one that holds the
  // device. That one starts although it has no company.
  std::vector<Completion> RunFive(const std::function<void()>& between, const std::string& fault) {
    faults_.Set("hold.any");
    Send(MakeTask(), [&](const auto&) { faults_.Set(fault); });
    WaitUntil([&] { return faults_.Has("held.0"); });
    std::vector<std::future<Completion>> tasks;
    tasks.push_back(Submit(MakeTask(0)));
    between();
    while (tasks.size() < 5) tasks.push_back(Submit(MakeTask(tasks.size())));
    faults_.Clear("hold.any");
    std::vector<Completion> completions(tasks.size());
    std::ranges::transform(tasks, completions.begin(), &std::future<Completion>::get);
    return completions;
  }
};

TEST_F(SharingPoolTest, WaitingTasksThatAreAlikeRunTogetherAndOthersApart) {
  std::future<Completion> limited;
  std::future<Completion> late;
  const auto submit_others = [&] {
    ExtractTask task = MakeTask();
    task.options.max_features = 3;
    limited = Submit(task);
    late = Submit(MakeTask(1, std::make_shared<Caller>(Clock::now())));
  };
  const std::vector<Completion> five = RunFive(submit_others, "none");
  for (size_t i = 0; i < five.size(); ++i) {
    ExpectRight(five[i], i);
    EXPECT_EQ(five[i].compute == five[0].compute, i < 4);
  }
  EXPECT_EQ(FeaturesOf(limited.get()).size(), 3);
  EXPECT_EQ(ReasonOf(late.get()), Reason::kDeadlineExceeded);
}

TEST_F(SharingPoolTest, TheLargestImageOfABatchSetsHowManyItHolds) {
  // Four fit if they are 96x64, three if one is 80x100, and two if one is 100x120.
  const std::vector<Size> sizes = {{96, 64}, {80, 100}, {100, 120}, {70, 60}, {96, 64}, {96, 64}};
  const std::vector<int> batches = {0, 0, 1, 0, 1, 2};
  Occupy();
  std::vector<ExtractTask> tasks;
  std::vector<std::future<Completion>> futures;
  const auto caller = std::make_shared<Caller>();
  futures.reserve(sizes.size());
  for (const Size size : sizes)
    futures.push_back(Submit(tasks.emplace_back(MakeTask(1, caller, size))));
  faults_.Clear("hold.any");
  std::vector<Completion> done(tasks.size());
  std::ranges::transform(futures, done.begin(), &std::future<Completion>::get);

  Extractor alone{opencl::Device(faults_.devices()[0])};
  for (size_t i = 0; i < done.size(); ++i) {
    EXPECT_TRUE(std::ranges::equal(FeaturesOf(done[i]).descriptors,
                                   alone.Extract(tasks[i].input, {}).descriptors));
    for (size_t j = 0; j < i; ++j)
      EXPECT_EQ(done[i].compute == done[j].compute, batches[i] == batches[j]) << i << ", " << j;
  }
}

TEST_F(SharingPoolTest, OneTasksErrorLeavesItsCompanyTheirResults) {
  std::future<Completion> refused;
  const auto submit_refused = [&] {
    ExtractTask task = MakeTask();
    task.approve = [](size_t, size_t) { throw Error(Reason::kLimitExceeded, ""); };
    refused = Submit(task);
  };
  const std::vector<Completion> five = RunFive(submit_refused, "none");
  for (size_t i = 0; i < five.size(); ++i) ExpectRight(five[i], i);
  const Completion own = refused.get();
  EXPECT_EQ(ReasonOf(own), Reason::kLimitExceeded);
  EXPECT_EQ(own.compute, five[0].compute) << "they shared their launches";
}

TEST_F(SharingPoolTest, TasksThatRunOutOfMemoryTogetherAreEachTriedAlone) {
  const std::vector<Completion> five = RunFive([] {}, "exhaust.0.once");
  for (size_t i = 0; i < five.size(); ++i) ExpectRight(five[i], i);
  EXPECT_EQ(TasksStarted(), 1 + 5);
}

TEST_F(SharingPoolTest, AFaultEndsOnlyTheTasksThatMetItAndCountsOnce) {
  const std::vector<Completion> five = RunFive([] {}, "lose.0.once");
  for (size_t i = 0; i < 4; ++i) {
    EXPECT_EQ(ReasonOf(five[i]), Reason::kDeviceFault);
    EXPECT_FALSE(five[i].blamed);
  }
  ExpectRight(five[4], 4);
  EXPECT_EQ(pool_->devices()[0].faults, 1);
}

TEST_F(PoolTest, TasksThatFaultedTogetherHaveTheirSecondChancesApart) {
  settings_.batch_pixels = 4 * 96 * 64;
  Start(2);
  for (const std::string device : {"0", "1"}) faults_.Set("hold." + device);
  for (int i = 0; i < 2; ++i) {
    Send(MakeTask(), [&](const auto&) { faults_.Set("lose.any.once"); });
    WaitUntil([&] { return TasksStarted() == i + 1U; });
  }
  std::vector<std::future<Completion>> tasks;
  while (tasks.size() < 4) tasks.push_back(Submit(MakeTask(tasks.size())));

  faults_.Clear("hold.0");
  WaitUntil([&] {
    return pool_->devices()[0].faults == 1 && Count(kHealthy) == 2 && pool_->queued_tasks() == 4;
  });
  faults_.Clear("hold.1");
  EXPECT_EQ(ReasonOf(tasks[0].get()), Reason::kDeviceFault);
  for (size_t i = 1; i < tasks.size(); ++i) ExpectRight(tasks[i].get(), i);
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
