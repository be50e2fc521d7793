// Drivers that the OpenCL loader does not know of, and advice on those that are missing.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "fovea/opencl/discovery.h"

namespace fovea::opencl {

// What tells of a GPU that OpenCL does not list.
struct Machine {
  std::filesystem::path root = "/";  // Of dev and sys.
  bool has_nvidia_driver = false;
  bool has_rusticl = false;

  static Machine This();
};

std::optional<std::string> ExplainHiddenGpu(std::span<const DeviceInfo> devices,
                                            const Machine& machine);

// How to get the kind of device that `devices` lack.
std::string AdviseOnDrivers(std::span<const DeviceInfo> devices, const Machine& machine);

}  // namespace fovea::opencl
