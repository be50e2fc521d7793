// Tasks that share their launches.
#include <functional>
#include <string>

#include "pool_fixture.h"

namespace fovea::pool {
namespace {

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

}  // namespace
}  // namespace fovea::pool
