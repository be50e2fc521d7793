// A pool on real devices whose driver can be made to wait or to fail.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <future>
#include <vector>

#include "fovea/extract/extractor.h"
#include "fovea/faults/faults.h"
#include "fovea/pipeline/extract_task.h"
#include "fovea/pipeline/stages.h"
#include "fovea/pool/pool.h"
#include "fovea/testing/images.h"

namespace fovea::pool {

using fovea::testing::WaitUntil;
using server::ExtractTask;
using enum DeviceState;

inline constexpr size_t kBudgetBytes = size_t{256} << 20;

inline std::optional<Reason> ReasonOf(const Completion& completion) {
  const std::optional<Error>& error = completion.result.error;
  return error ? std::optional(error->reason()) : std::nullopt;
}

inline Features FeaturesOf(const Completion& completion) {
  return std::any_cast<Features>(completion.result.value);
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

}  // namespace fovea::pool
