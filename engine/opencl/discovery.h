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

// Every device of every installed driver; empty when there is none.
std::vector<DeviceInfo> ListDevices();

// The devices that `choice` names: "auto" (the GPUs, or everything if there is none), "gpu", "cpu",
// "all", or indices such as "0,2". Throws Error(kInvalidOption) for a malformed choice, and
// Error(kUnavailable) when nothing fits it.
std::vector<DeviceInfo> ChooseDevices(std::span<const DeviceInfo> devices, std::string_view choice);

// If NVIDIA's OpenCL library is installed but none of `devices` is NVIDIA's, as happens in
// containers that lack its ICD file, says so and names the cure.
std::optional<std::string> ExplainHiddenGpu(std::span<const DeviceInfo> devices);

}  // namespace fovea::opencl
