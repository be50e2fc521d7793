#include "fovea/app/resources.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <map>

#include "fovea/app/settings.h"

namespace fovea::server {
namespace {

namespace fs = std::filesystem;

constexpr Resources kMachine = {.memory_bytes = 64'000'000'000, .cpus = 16};

Resources Within(const std::map<std::string, std::string>& files) {
  const fs::path root = fs::temp_directory_path() / ("fovea-cgroup-" + std::to_string(getpid()));
  for (const auto& [path, text] : files) {
    fs::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text << '\n';
  }
  const Resources resources = WithinContainer(kMachine, root);
  fs::remove_all(root);
  return resources;
}

TEST(Resources, TakesTheLowestVersion2LimitOfAnyAncestor) {
  const Resources resources = Within({{"proc/self/cgroup", "0::/pod/app"},
                                      {"sys/fs/cgroup/pod/memory.max", "2000000000"},
                                      {"sys/fs/cgroup/pod/cpu.max", "max 100000"},
                                      {"sys/fs/cgroup/pod/app/memory.max", "max"},
                                      {"sys/fs/cgroup/pod/app/cpu.max", "250000 100000"}});
  EXPECT_EQ(resources.memory_bytes, 2'000'000'000);
  EXPECT_EQ(resources.cpus, 3);
}

TEST(Resources, FindsVersion1LimitsWhenTheContainersGroupIsMountedAtTheTop) {
  const Resources resources =
      Within({{"proc/self/cgroup", "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc"},
              {"sys/fs/cgroup/memory/memory.limit_in_bytes", "500000000"},
              {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000"},
              {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000"}});
  EXPECT_EQ(resources.memory_bytes, 500'000'000);
  EXPECT_EQ(resources.cpus, 1);
}

TEST(Resources, AreTheMachinesWithoutLimits) {
  const Resources resources =
      Within({{"proc/self/cgroup", "4:memory:/\n1:cpu:/"},
              {"sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712"},
              {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1"},
              {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000"}});
  EXPECT_EQ(resources.memory_bytes, kMachine.memory_bytes);
  EXPECT_EQ(resources.cpus, kMachine.cpus);
}

TEST(Resources, SetTheDefaultBudgetsLanesAndThreads) {
  const Resources container = {.memory_bytes = 8000, .cpus = 8};
  const Settings settings = ReadSettings({}, container).value();
  EXPECT_EQ(settings.stages.host_budget_bytes, 2000);
  EXPECT_EQ(settings.stages.decode_threads, 8);
  EXPECT_EQ(settings.rpc.threads, 2);

  const std::vector<opencl::DeviceInfo> devices = {
      {.kind = opencl::DeviceKind::kGpu, .memory_bytes = 100'000},
      {.kind = opencl::DeviceKind::kCpu, .memory_bytes = 100'000}};
  const std::vector<pool::Member> members = ChooseMembers(devices, settings, container);
  EXPECT_EQ(members[0].lanes, 4);
  EXPECT_EQ(members[0].budget_bytes, 80'000);
  EXPECT_EQ(members[1].lanes, 1);
  EXPECT_EQ(members[1].budget_bytes, 4000);
}

TEST(Resources, AreSharedByIntegratedGpusAndCpus) {
  const Resources container = {.memory_bytes = 8000, .cpus = 8};
  const std::vector<opencl::DeviceInfo> devices = {
      {.kind = opencl::DeviceKind::kGpu, .memory_bytes = 100'000, .shares_host_memory = true},
      {.kind = opencl::DeviceKind::kGpu, .memory_bytes = 100'000},
      {.kind = opencl::DeviceKind::kCpu, .memory_bytes = 100'000}};
  const std::vector<pool::Member> members = ChooseMembers(devices, Settings(), container);
  EXPECT_EQ(members[0].budget_bytes, 2000);
  EXPECT_EQ(members[1].budget_bytes, 80'000);
  EXPECT_EQ(members[2].budget_bytes, 2000);
  EXPECT_EQ(ChooseMembers(std::span(devices).first(1), Settings(), container)[0].budget_bytes,
            4000);
}

}  // namespace
}  // namespace fovea::server
