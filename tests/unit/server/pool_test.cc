#include "fovea/pool/pool.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <functional>
#include <future>
#include <string>
#include <thread>
#include <vector>

#include "fovea/extract/extractor.h"
#include "fovea/faults/faults.h"
#include "fovea/testing/images.h"

namespace fovea::pool {
namespace {

using fovea::testing::WaitUntil;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using enum DeviceState;

constexpr size_t kBudgetBytes = size_t{256} << 20;

std::optional<Reason> ReasonOf(const Completion& completion) {
  const auto* error = std::get_if<Error>(&completion.result);
  return error ? std::optional(error->reason()) : std::nullopt;
}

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

  uint64_t JobsStarted() const {
    uint64_t jobs = 0;
    for (const DeviceStatus& device : pool_->devices()) jobs += device.jobs;
    return jobs;
  }

  Job MakeJob(uint32_t seed = 1, std::shared_ptr<Caller> caller = std::make_shared<Caller>()) {
    const auto image = std::make_shared<testing::TestImage>(testing::Texture({96, 64}, seed));
    return {.caller = std::move(caller), .input = {image->view()}, .input_storage = image};
  }

  std::future<Completion> Submit(Job job) {
    auto promise = std::make_shared<std::promise<Completion>>();
    pool_->Submit(std::move(job),
                  [promise](Completion done) { promise->set_value(std::move(done)); });
    return promise->get_future();
  }

  // A job that stays on the first device until "hold.any" is cleared.
  std::future<Completion> Occupy() {
    faults_.Set("hold.any");
    auto job = Submit(MakeJob());
    WaitUntil([&] { return faults_.Has("held.0"); });
    return job;
  }

  void ExpectRight(const Completion& completion, uint32_t seed = 1) {
    ASSERT_EQ(ReasonOf(completion), std::nullopt) << std::get<Error>(completion.result).what();
    if (!alone_) alone_.emplace(opencl::Device(faults_.devices()[0]));
    const Features expected = alone_->Extract(MakeJob(seed).input, {});
    const auto& features = std::get<Features>(completion.result);
    EXPECT_GT(features.size(), 10);
    EXPECT_TRUE(std::ranges::equal(features.keypoints, expected.keypoints));
    EXPECT_TRUE(std::ranges::equal(features.descriptors, expected.descriptors));
  }

  testing::Faults faults_;
  PoolSettings settings_{.self_test = false, .quarantine = Seconds(0.001)};
  std::vector<DeviceState> changes_;
  std::optional<Pool> pool_;
  std::optional<Extractor> alone_;
};

TEST_F(PoolTest, EveryLaneOfTwoDevicesWorksAtOnceAndGivesTheSameFeatures) {
  Start(2, 2);
  faults_.Set("hold.any");
  std::vector<std::future<Completion>> jobs;
  while (jobs.size() < 12) jobs.push_back(Submit(MakeJob(jobs.size())));
  WaitUntil([&] { return JobsStarted() == 4; });
  EXPECT_EQ(pool_->queued_jobs(), 8);
  EXPECT_EQ(pool_->devices()[1].jobs, 2);

  faults_.Clear("hold.any");
  for (size_t i = 0; i < jobs.size(); ++i) ExpectRight(jobs[i].get(), i);
  EXPECT_GT(pool_->devices()[1].busy, Seconds(0));
}

class SharingPoolTest : public PoolTest {
 protected:
  SharingPoolTest() {
    settings_.device.tuning.emplace(opencl::Tuning::For(faults_.devices()[0])).shared_pixels =
        4 * 96 * 64;
    Start(1);
  }

  // Queues five jobs that are alike, with `between` after the first, behind one that holds the
  // device. That one starts although it has no company.
  std::vector<Completion> RunFive(const std::function<void()>& between, const std::string& fault) {
    faults_.Set("hold.any");
    pool_->Submit(MakeJob(), [&](const auto&) { faults_.Set(fault); });
    WaitUntil([&] { return faults_.Has("held.0"); });
    std::vector<std::future<Completion>> jobs;
    jobs.push_back(Submit(MakeJob(0)));
    between();
    while (jobs.size() < 5) jobs.push_back(Submit(MakeJob(jobs.size())));
    faults_.Clear("hold.any");
    std::vector<Completion> completions(jobs.size());
    std::ranges::transform(jobs, completions.begin(), &std::future<Completion>::get);
    return completions;
  }
};

TEST_F(SharingPoolTest, WaitingJobsThatAreAlikeRunTogetherAndOthersApart) {
  std::future<Completion> limited;
  std::future<Completion> late;
  const auto submit_others = [&] {
    Job job = MakeJob();
    job.options.max_features = 3;
    limited = Submit(job);
    late = Submit(MakeJob(1, std::make_shared<Caller>(Clock::now())));
  };
  const std::vector<Completion> five = RunFive(submit_others, "none");
  for (size_t i = 0; i < five.size(); ++i) {
    ExpectRight(five[i], i);
    EXPECT_EQ(five[i].compute == five[0].compute, i < 4);
  }
  EXPECT_EQ(std::get<Features>(limited.get().result).size(), 3);
  EXPECT_EQ(ReasonOf(late.get()), Reason::kDeadlineExceeded);
}

TEST_F(SharingPoolTest, JobsThatRunOutOfMemoryTogetherAreEachTriedAlone) {
  const std::vector<Completion> five = RunFive([] {}, "exhaust.0.once");
  for (size_t i = 0; i < five.size(); ++i) ExpectRight(five[i], i);
  EXPECT_EQ(JobsStarted(), 1 + 5 + 4);
}

TEST_F(SharingPoolTest, AFaultEndsOnlyTheJobsThatMetItAndCountsOnce) {
  const std::vector<Completion> five = RunFive([] {}, "lose.0.once");
  for (size_t i = 0; i < 4; ++i) EXPECT_EQ(ReasonOf(five[i]), Reason::kDeviceFault);
  ExpectRight(five[4], 4);
  EXPECT_EQ(pool_->devices()[0].faults, 1);
}

TEST_F(PoolTest, JobsThatFaultedTogetherHaveTheirSecondChancesApart) {
  settings_.device.tuning.emplace(opencl::Tuning::For(faults_.devices()[0])).shared_pixels =
      4 * 96 * 64;
  Start(2);
  for (const std::string device : {"0", "1"}) faults_.Set("hold." + device);
  for (int i = 0; i < 2; ++i) {
    pool_->Submit(MakeJob(), [&](const auto&) { faults_.Set("lose.any.once"); });
    WaitUntil([&] { return JobsStarted() == i + 1U; });
  }
  std::vector<std::future<Completion>> jobs;
  while (jobs.size() < 4) jobs.push_back(Submit(MakeJob(jobs.size())));

  faults_.Clear("hold.0");
  WaitUntil([&] {
    return pool_->devices()[0].faults == 1 && Count(kHealthy) == 2 && pool_->queued_jobs() == 4;
  });
  faults_.Clear("hold.1");
  EXPECT_EQ(ReasonOf(jobs[0].get()), Reason::kDeviceFault);
  for (size_t i = 1; i < jobs.size(); ++i) ExpectRight(jobs[i].get(), i);
}

TEST_F(PoolTest, CallersTakeTurns) {
  Start(1);
  Occupy();
  std::string order;
  const auto batch = std::make_shared<Caller>();
  for (int i = 0; i < 3; ++i) pool_->Submit(MakeJob(1, batch), [&](const auto&) { order += 'b'; });
  pool_->Submit(MakeJob(), [&](const auto&) { order += 's'; });
  auto last = Submit(MakeJob(1, batch));
  faults_.Clear("hold.any");
  last.get();
  EXPECT_EQ(order, "bsbb");
}

TEST_F(PoolTest, RefusesAJobWhenTheQueueIsFull) {
  settings_.max_queued_jobs = 1;
  Start(1);
  Occupy();
  auto queued = Submit(MakeJob());
  EXPECT_EQ(ReasonOf(Submit(MakeJob()).get()), Reason::kOverloaded);
  faults_.Clear("hold.any");
  ExpectRight(queued.get());
}

TEST_F(PoolTest, JobsThatNobodyWantsNeverReachADevice) {
  Start(1);
  Occupy();
  const auto withdrawn = std::make_shared<Caller>();
  const auto cancelled = std::make_shared<Caller>();
  auto at_once = Submit(MakeJob(1, withdrawn));
  auto in_turn = Submit(MakeJob(1, cancelled));
  auto late = Submit(MakeJob(1, std::make_shared<Caller>(Clock::now())));
  cancelled->Cancel();
  pool_->Withdraw(*withdrawn);
  EXPECT_EQ(ReasonOf(at_once.get()), Reason::kCancelled);

  faults_.Clear("hold.any");
  EXPECT_EQ(ReasonOf(in_turn.get()), Reason::kCancelled);
  EXPECT_EQ(ReasonOf(late.get()), Reason::kDeadlineExceeded);
  EXPECT_EQ(JobsStarted(), 1);
}

TEST_F(PoolTest, AJobLargerThanALanesShareHasTheDeviceToItself) {
  Start(1, 3);
  auto running = Occupy();
  Job job = MakeJob();
  job.device_bytes = kBudgetBytes;
  auto large = Submit(job);
  WaitUntil([&] { return pool_->queued_jobs() == 0; });
  auto behind = Submit(MakeJob());
  EXPECT_EQ(behind.wait_for(std::chrono::milliseconds(50)), std::future_status::timeout);
  EXPECT_EQ(JobsStarted(), 1);

  faults_.Clear("hold.any");
  for (auto* each : {&running, &large, &behind}) ExpectRight(each->get());
  EXPECT_NO_THROW(pool_->RequireRoom(kBudgetBytes));
  EXPECT_THROW(pool_->RequireRoom(kBudgetBytes + 1), Error);
}

TEST_F(PoolTest, ALaneKeepsNoMoreThanItsShare) {
  settings_.members = {{faults_.devices()[0], 1, 1000}, {faults_.devices()[1], 1, kBudgetBytes}};
  Start(0);
  faults_.Set("hold.any");
  std::array jobs = {Submit(MakeJob()), Submit(MakeJob())};
  WaitUntil([&] { return JobsStarted() == 2; });
  faults_.Clear("hold.any");
  for (auto& job : jobs) ExpectRight(job.get());
  EXPECT_EQ(pool_->devices()[0].held_bytes, 0);
  EXPECT_GT(pool_->devices()[1].held_bytes, 1000);
}

TEST_F(PoolTest, BadInputDoesNotCountAgainstTheDevice) {
  Start(1);
  Job job = MakeJob();
  job.options.algorithm = SiftOptions{.layers = 0};
  EXPECT_EQ(ReasonOf(Submit(job).get()), Reason::kInvalidOption);
  EXPECT_THAT(changes_, ElementsAre(kHealthy));
}

TEST_F(PoolTest, AFaultedJobMovesToAnotherDeviceAndTheFirstRecovers) {
  Start(2, 2);
  faults_.Set("lose.any.once");
  ExpectRight(Submit(MakeJob()).get());
  WaitUntil([&] { return Count(kHealthy) == 2; });
  EXPECT_THAT(changes_, ElementsAre(kHealthy, kHealthy, kQuarantined, kHealthy));
  for (const DeviceStatus& device : pool_->devices()) EXPECT_EQ(device.jobs, 1);
}

TEST_F(PoolTest, AJobIsTriedElsewhereOnlyOnce) {
  Start(2);
  faults_.Set("lose.0.once");
  faults_.Set("lose.1.once");
  EXPECT_EQ(ReasonOf(Submit(MakeJob()).get()), Reason::kDeviceFault);
  EXPECT_EQ(JobsStarted(), 2);
  ExpectRight(Submit(MakeJob()).get());
}

TEST_F(PoolTest, ADeviceThatKeepsFailingDiesAndFailsTheQueue) {
  Start(1);
  auto running = Occupy();
  auto queued = Submit(MakeJob());
  faults_.Set("lose.0");
  faults_.Clear("hold.any");
  EXPECT_EQ(ReasonOf(running.get()), Reason::kDeviceFault);
  EXPECT_EQ(ReasonOf(queued.get()), Reason::kUnavailable);
  EXPECT_EQ(ReasonOf(Submit(MakeJob()).get()), Reason::kUnavailable);
  EXPECT_THAT(changes_, ElementsAre(kHealthy, kQuarantined, kQuarantined, kQuarantined, kDead));
}

TEST_F(PoolTest, ADeviceThatGivesWrongResultsFailsItsSelfTest) {
  settings_.self_test = true;
  faults_.Set("skip.1");
  Start(2);
  EXPECT_EQ(pool_->devices()[0].state, kHealthy);
  EXPECT_EQ(pool_->devices()[1].state, kDead);
  EXPECT_THAT(pool_->devices()[1].cause, HasSubstr("wrong results"));
}

TEST_F(PoolTest, AFailedAllocationIsTriedOnceMoreAndHarmsNothing) {
  Start(1, 2);
  faults_.Set("exhaust.0.once");
  ExpectRight(Submit(MakeJob()).get());
  faults_.Set("allocate.0");
  EXPECT_NE(pool_->AllocateHost(1 << 24), nullptr);
  faults_.Clear("allocate.0");
  faults_.Set("exhaust.0");
  EXPECT_EQ(ReasonOf(Submit(MakeJob()).get()), Reason::kOutOfMemory);
  EXPECT_EQ(JobsStarted(), 4);
  faults_.Clear("exhaust.0");
  ExpectRight(Submit(MakeJob()).get());
  EXPECT_THAT(changes_, ElementsAre(kHealthy));
}

TEST_F(PoolTest, TheWatchdogWritesOffAHungDeviceAndItsJobsMove) {
  // Only the first device has room for the last job, whose time runs out at once.
  settings_.members = {{faults_.devices()[0], 3, kBudgetBytes}, {faults_.devices()[1], 1, 1000}};
  Start(0);
  faults_.Set("hang.0");
  faults_.Set("hold.1");
  std::vector<std::future<Completion>> innocent;
  while (pool_->devices()[0].jobs == 0) {
    innocent.push_back(Submit(MakeJob()));
    WaitUntil([&] { return JobsStarted() == innocent.size(); });
  }
  Job job = MakeJob();
  job.device_bytes = 2000;
  job.patience = 0.001;
  EXPECT_EQ(ReasonOf(Submit(job).get()), Reason::kDeviceFault);
  EXPECT_EQ(pool_->devices()[0].state, kDead);

  faults_.Clear("hold.1");
  for (auto& each : innocent) EXPECT_EQ(ReasonOf(each.get()), std::nullopt);
}

TEST_F(PoolTest, StoppingFailsQueuedJobsAndFinishesRunningOnes) {
  Start(1);
  auto running = Occupy();
  auto queued = Submit(MakeJob());
  const std::jthread stopper([&] { pool_.reset(); });
  EXPECT_EQ(ReasonOf(queued.get()), Reason::kUnavailable);
  faults_.Clear("hold.any");
  ExpectRight(running.get());
}

}  // namespace
}  // namespace fovea::pool
