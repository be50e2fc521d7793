#include "fovea/cli/devices.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <vector>

#include "fovea/cli/usage_error.h"
#include "fovea/opencl/drivers.h"

namespace fovea::cli {
namespace {

using opencl::DeviceInfo;

std::vector<DeviceInfo> DevicesOfServer(const ServerChoice& choice, Console& console) {
  const v1::GetCapabilitiesResponse server = Session(choice, console).client().GetCapabilities();
  std::vector<DeviceInfo> devices;
  for (const v1::Device& device : server.devices()) {
    const bool known = device.kind() == v1::DEVICE_KIND_GPU || device.kind() == v1::DEVICE_KIND_CPU;
    devices.push_back({.index = static_cast<int>(device.index()),
                       .kind = known ? static_cast<opencl::DeviceKind>(device.kind())
                                     : opencl::DeviceKind::kOther,
                       .name = Printable(device.name()),
                       .driver_version = Printable(device.driver_version()),
                       .memory_bytes = device.memory_bytes(),
                       .compute_units = static_cast<int>(device.compute_units())});
  }
  return devices;
}

void PrintTable(std::span<const DeviceInfo> devices) {
  constexpr double kGibibyte = 1U << 30U;
  size_t name_width = 0;
  for (const DeviceInfo& device : devices) name_width = std::max(name_width, device.name.size());
  const auto row = [&](auto index, auto kind, auto name, auto memory, auto units, auto driver) {
    fmt::print("{:<5}  {:<5}  {:<{}}  {:>9}  {:>5}  {}\n", index, kind, name, name_width, memory,
               units, driver);
  };
  row("INDEX", "KIND", "NAME", "MEMORY", "UNITS", "DRIVER");
  for (const DeviceInfo& device : devices) {
    row(device.index, NameOf(device.kind), device.name,
        fmt::format("{:.1f} GiB", static_cast<double>(device.memory_bytes) / kGibibyte),
        device.compute_units, device.driver_version);
  }
}

}  // namespace

int ShowDevices(const ServerChoice& choice, Console& console) {
  const bool local = choice.address.empty();
  const std::vector<DeviceInfo> devices =
      local ? opencl::ListDevices() : DevicesOfServer(choice, console);
  if (devices.empty()) {
    console.Error(local ? "there is no OpenCL device; " +
                              opencl::AdviseOnDrivers(devices, opencl::Machine::This())
                        : "the server has no usable device");
    return kExitFailure;
  }
  PrintTable(devices);
  if (const auto hidden = local ? opencl::ExplainHiddenGpu(devices) : std::nullopt) {
    console.Warn(*hidden);
  }
  return 0;
}

}  // namespace fovea::cli
