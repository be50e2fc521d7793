#include "fovea/opencl/discovery.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <iterator>

#include "fovea/opencl/cl.h"
#include "fovea/opencl/drivers.h"

namespace fovea::opencl {
namespace {

DeviceInfo Describe(const cl::Device& device, int index) {
  const cl_device_type type = device.getInfo<CL_DEVICE_TYPE>();
  DeviceKind kind = DeviceKind::kOther;
  if (type & CL_DEVICE_TYPE_CPU) {
    kind = DeviceKind::kCpu;
  } else if (type & CL_DEVICE_TYPE_GPU) {
    kind = DeviceKind::kGpu;
  }
  return {
      .index = index,
      .kind = kind,
      .name = device.getInfo<CL_DEVICE_NAME>(),
      .vendor = device.getInfo<CL_DEVICE_VENDOR>(),
      .platform = cl::Platform(device.getInfo<CL_DEVICE_PLATFORM>()).getInfo<CL_PLATFORM_NAME>(),
      .driver_version = device.getInfo<CL_DRIVER_VERSION>(),
      .memory_bytes = device.getInfo<CL_DEVICE_GLOBAL_MEM_SIZE>(),
      .max_allocation_bytes = device.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>(),
      .local_memory_bytes = device.getInfo<CL_DEVICE_LOCAL_MEM_SIZE>(),
      .max_work_group_size = device.getInfo<CL_DEVICE_MAX_WORK_GROUP_SIZE>(),
      .compute_units = static_cast<int>(device.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>()),
      .shares_host_memory = device.getInfo<CL_DEVICE_HOST_UNIFIED_MEMORY>() != CL_FALSE,
  };
}

std::vector<DeviceInfo> OfKind(std::span<const DeviceInfo> devices, DeviceKind kind) {
  std::vector<DeviceInfo> found;
  std::ranges::copy_if(devices, std::back_inserter(found),
                       [&](const DeviceInfo& device) { return device.kind == kind; });
  return found;
}

std::vector<DeviceInfo> ByIndex(std::span<const DeviceInfo> devices, std::string_view choice) {
  std::vector<DeviceInfo> chosen;
  for (size_t start = 0; start <= choice.size();) {
    const size_t end = std::min(choice.find(',', start), choice.size());
    int index = 0;
    const auto parsed = std::from_chars(choice.data() + start, choice.data() + end, index);
    if (parsed.ec != std::errc() || parsed.ptr != choice.data() + end) {
      throw Error(
          Reason::kInvalidOption,
          fmt::format(
              "\"{}\" is no choice of devices; give auto, gpu, cpu, all, or indices such as 0,1",
              choice));
    }
    const auto device = std::ranges::find(devices, index, &DeviceInfo::index);
    if (device == devices.end()) {
      throw Error(Reason::kUnavailable,
                  fmt::format("there is no OpenCL device {}; `fovea devices` lists them", index));
    }
    if (std::ranges::find(chosen, index, &DeviceInfo::index) == chosen.end()) {
      chosen.push_back(*device);
    }
    start = end + 1;
  }
  return chosen;
}

}  // namespace

Error Translate(const cl::Error& error, std::string_view device_name) {
  if (error.err() == CL_MEM_OBJECT_ALLOCATION_FAILURE || error.err() == CL_OUT_OF_HOST_MEMORY) {
    return {Reason::kOutOfMemory,
            fmt::format("{} ran out of memory in {}; try again, or shrink the image with max_size",
                        device_name, error.what())};
  }
  return {Reason::kDeviceFault, fmt::format("{} failed in {} with OpenCL error {}", device_name,
                                            error.what(), error.err())};
}

std::string_view NameOf(DeviceKind kind) {
  if (kind == DeviceKind::kGpu) return "gpu";
  return kind == DeviceKind::kCpu ? "cpu" : "other";
}

std::vector<DeviceInfo> ListDevices() {
  try {
    std::vector<DeviceInfo> devices;
    for (const cl::Device& device : AllDevices()) {
      devices.push_back(Describe(device, static_cast<int>(devices.size())));
    }
    return devices;
  } catch (const cl::Error& error) {
    throw Translate(error, "the OpenCL driver");
  }
}

std::vector<DeviceInfo> ChooseDevices(std::span<const DeviceInfo> devices,
                                      std::string_view choice) {
  std::vector<DeviceInfo> chosen;
  if (choice == "auto" || choice == "gpu") {
    chosen = OfKind(devices, DeviceKind::kGpu);
  } else if (choice == "cpu") {
    chosen = OfKind(devices, DeviceKind::kCpu);
  } else if (choice != "all") {
    return ByIndex(devices, choice);
  }
  if (choice == "all") chosen.assign(devices.begin(), devices.end());
  if (choice == "auto" && chosen.empty()) {
    // Two drivers would compete for one CPU, and their results differ.
    std::ranges::copy_if(devices, std::back_inserter(chosen), [&](const DeviceInfo& device) {
      return device.platform == devices.front().platform;
    });
  }
  if (chosen.empty()) {
    throw Error(Reason::kUnavailable,
                fmt::format("no OpenCL device fits the choice \"{}\"; {}", choice,
                            AdviseOnDrivers(devices, Machine::This())));
  }
  return chosen;
}

std::optional<std::string> ExplainHiddenGpu(std::span<const DeviceInfo> devices) {
  return ExplainHiddenGpu(devices, Machine::This());
}

}  // namespace fovea::opencl
