#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "fovea/device_testing/devices.h"
#include "fovea/opencl/drivers.h"
#include "fovea/opencl/lane.h"
#include "fovea/opencl/program_cache.h"

namespace fovea::opencl {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

std::vector<int> Choose(const std::vector<DeviceInfo>& devices, std::string_view choice) {
  std::vector<int> indices;
  for (const DeviceInfo& device : ChooseDevices(devices, choice)) indices.push_back(device.index);
  return indices;
}

TEST(ChooseDevices, TakesOnlyGpusWhenThereAreAny) {
  const std::vector<DeviceInfo> devices = {
      {0, DeviceKind::kCpu}, {1, DeviceKind::kGpu}, {2, DeviceKind::kGpu}};
  EXPECT_THAT(Choose(devices, "auto"), ElementsAre(1, 2));
  EXPECT_THAT(Choose(devices, "cpu"), ElementsAre(0));
  EXPECT_THAT(Choose(devices, "all"), ElementsAre(0, 1, 2));
  EXPECT_THAT(Choose(devices, "2,0,2"), ElementsAre(2, 0));
}

TEST(ChooseDevices, RefusesWhatIsMalformedOrMissing) {
  const std::vector<DeviceInfo> devices = {{0, DeviceKind::kCpu}};
  EXPECT_THAT(Choose(devices, "auto"), ElementsAre(0));
  EXPECT_THAT([&] { Choose(devices, "gpu"); },
              ThrowsMessage<Error>(HasSubstr("no OpenCL device fits")));
  EXPECT_THAT([&] { Choose(devices, "1"); }, ThrowsMessage<Error>(HasSubstr("no OpenCL device 1")));
  for (const char* choice : {"", "0,", "fast", "0 1"}) {
    EXPECT_THAT([&] { Choose(devices, choice); },
                ThrowsMessage<Error>(HasSubstr("no choice of devices")));
  }
}

TEST(ChooseDevices, LeavesTheCpuToOneDriver) {
  const std::vector<DeviceInfo> devices = {{.index = 0, .kind = DeviceKind::kCpu, .platform = "a"},
                                           {.index = 1, .kind = DeviceKind::kCpu, .platform = "a"},
                                           {.index = 2, .kind = DeviceKind::kCpu, .platform = "b"}};
  EXPECT_THAT(Choose(devices, "auto"), ElementsAre(0, 1));
}

class HiddenGpu : public ::testing::Test {
 protected:
  void TearDown() override { fs::remove_all(machine_.root); }

  void Put(const char* file, const char* text = "") const {
    fs::create_directories((machine_.root / file).parent_path());
    std::ofstream(machine_.root / file) << text;
  }
  std::string Explanation() const { return ExplainHiddenGpu(devices_, machine_).value_or("none"); }

  Machine machine_ = {fs::path(::testing::TempDir()) / ("fovea-root-" + std::to_string(getpid()))};
  std::vector<DeviceInfo> devices_ = {{.kind = DeviceKind::kCpu}};
};

TEST_F(HiddenGpu, OfNvidiasIsExplainedUntilItIsListed) {
  EXPECT_EQ(Explanation(), "none");
  Put("dev/nvidiactl");
  EXPECT_THAT(Explanation(), HasSubstr("NVIDIA_DRIVER_CAPABILITIES"));
  machine_.has_nvidia_driver = true;
  EXPECT_THAT(Explanation(), HasSubstr("nvidia-smi"));
  devices_.push_back({.kind = DeviceKind::kGpu, .vendor = "NVIDIA Corporation"});
  EXPECT_EQ(Explanation(), "none");
}

TEST_F(HiddenGpu, OfAnotherMakerGetsTheCureForWhatIsInstalled) {
  Put("dev/dri/renderD128");
  Put("sys/class/drm/renderD128/device/vendor", "0x1af4\n");  // A virtual display.
  EXPECT_EQ(Explanation(), "none");
  Put("sys/class/drm/renderD128/device/vendor", "0x8086\n");
  EXPECT_THAT(Explanation(), HasSubstr("install intel-opencl-icd"));
  Put("sys/class/drm/renderD128/device/vendor", "0x1002\n");
  machine_.has_rusticl = true;
  EXPECT_THAT(Explanation(),
              HasSubstr("AMD GPU that OpenCL does not show; set RUSTICL_ENABLE=rad"));
}

TEST_F(HiddenGpu, AMachineWithNoDeviceIsToldHowToUseItsCpu) {
  EXPECT_THAT(AdviseOnDrivers({}, machine_), HasSubstr("[cpu]"));
  machine_.has_rusticl = true;
  EXPECT_THAT(AdviseOnDrivers({}, machine_), HasSubstr("RUSTICL_ENABLE=llvmpipe"));
}

TEST(Tuning, RespectsTheDevicesLimits) {
  const Tuning small = Tuning::For(
      {.kind = DeviceKind::kGpu, .local_memory_bytes = 16 << 10, .max_work_group_size = 96});
  EXPECT_EQ(small.shape, KernelShape::kGpu);
  EXPECT_EQ(std::max({small.group_size, small.team_size, small.blur_columns, small.describe_team}),
            64);
  const Tuning tiny = Tuning::For(
      {.kind = DeviceKind::kGpu, .local_memory_bytes = 1 << 10, .max_work_group_size = 4});
  EXPECT_EQ(tiny.shape, KernelShape::kCpu);
  EXPECT_EQ(tiny.group_size, 4);
}

class Cache : public ::testing::Test {
 protected:
  void TearDown() override { fs::remove_all(folder_); }

  fs::path folder_ = fs::path(::testing::TempDir()) / ("fovea-cache-" + std::to_string(getpid()));
  ProgramCache cache_{folder_, "one device"};
  ProgramCache::Binary binary_ = {1, '\n', 0, 255};
};

TEST_F(Cache, ReturnsWhatWasStoredUnderThatKey) {
  cache_.Store("a", binary_);
  EXPECT_EQ(cache_.Load("a"), binary_);
  EXPECT_EQ(cache_.Load("b"), std::nullopt);
  EXPECT_EQ(ProgramCache(folder_, "another device").Load("a"), std::nullopt);
}

TEST_F(Cache, IgnoresADamagedFile) {
  cache_.Store("a", binary_);
  const fs::path file = fs::directory_iterator(folder_)->path();
  fs::resize_file(file, fs::file_size(file) - 1);
  EXPECT_EQ(cache_.Load("a"), std::nullopt);
}

TEST_F(Cache, CarriesOnWhenItCannotWrite) {
  std::ofstream(folder_) << "a file in the folder's place";
  cache_.Store("a", binary_);
  EXPECT_EQ(cache_.Load("a"), std::nullopt);
}

TEST(Device, ReusesPinnedMemoryWhichMayOutliveIt) {
  HostBlock block;
  {
    const Device device(testing::DeviceWith(KernelShape::kCpu).info());
    const std::byte* first = device.AllocateHost(100000).get();
    block = device.AllocateHost(99000);
    EXPECT_EQ(block.get(), first);
    EXPECT_NE(device.AllocateHost(99000).get(), first);
  }
  std::fill_n(block.get(), 99000, std::byte{7});
  EXPECT_EQ(block.get()[98999], std::byte{7});
}

TEST(Buffer, RefusesMoreThanTheDeviceCanAllocate) {
  Lane lane(testing::DeviceWith(KernelShape::kCpu), false);
  Buffer buffer(lane);
  EXPECT_THAT([&] { buffer.Reserve(lane.device().info().max_allocation_bytes + 1); },
              ThrowsMessage<Error>(HasSubstr("max_size")));
  EXPECT_EQ(lane.device_bytes(), 0);
}

}  // namespace
}  // namespace fovea::opencl
