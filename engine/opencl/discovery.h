// Finds this machine's OpenCL devices. Any thread may call anything here.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fovea::opencl {

// The values are those of fovea.v1.DeviceKind.
enum class DeviceKind { kGpu = 1, kCpu = 2, kOther = 3 };

// "gpu", "cpu" or "other".
std::string_view NameOf(DeviceKind kind);

struct DeviceInfo {
  int index = 0;  // Its place in ListDevices().
  DeviceKind kind = DeviceKind::kOther;
  std::string name;
  std::string vendor;
  std::string platform;
  std::string driver_version;
  uint64_t memory_bytes = 0;
  uint64_t max_allocation_bytes = 0;
  uint64_t local_memory_bytes = 0;
  size_t max_work_group_size = 0;
  int compute_units = 0;
  bool shares_host_memory = false;  // As a CPU or an integrated GPU does.
};

// Every device of every registered driver, and of NVIDIA's even if it is not registered. Failing
// those, the devices of the library that FOVEA_FALLBACK_DRIVER names. It may be empty.
std::vector<DeviceInfo> ListDevices();

// The devices that `choice` names: "auto" (the GPUs, or else the first driver's devices), "gpu",
// "cpu", "all", or indices such as "0,2". Throws Error(kInvalidOption) for a malformed choice, and
// Error(kUnavailable) when nothing fits it.
std::vector<DeviceInfo> ChooseDevices(std::span<const DeviceInfo> devices, std::string_view choice);

// If this machine seems to have a GPU that is not among `devices`, says so and names the cure.
std::optional<std::string> ExplainHiddenGpu(std::span<const DeviceInfo> devices);

}  // namespace fovea::opencl
