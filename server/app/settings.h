#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fovea/app/resources.h"
#include "fovea/pipeline/stages.h"
#include "fovea/rpc/settings.h"
#include "fovea/telemetry/log.h"

namespace fovea::server {

struct Settings {
  RpcSettings rpc;
  StageSettings stages;  // Without the pool's members, which come from ChooseMembers.
  std::string devices = "auto";
  size_t lanes = 0;                  // 0 suits each device.
  uint64_t device_memory_bytes = 0;  // 0 suits each device.
  std::string metrics_listen;
  LogLevel log_level = LogLevel::kInfo;
  LogFormat log_format = LogFormat::kText;
  Seconds drain_delay{0};
  Seconds grace_period{25};
  int ready_fd = -1;
  int exit_with_fd = -1;
  std::vector<std::string> unknown_variables;  // Named FOVEA_*, and so probably misspelt.
};

// Reads the config file, then FOVEA_* variables, then the arguments, with the later winning. Gives
// nothing if it printed help or the version. Throws Error(kInvalidOption), saying where the bad
// value came from.
std::optional<Settings> ReadSettings(const std::vector<std::string>& arguments,
                                     const Resources& resources);

// Gives each device its lanes and its memory budget.
std::vector<pool::Member> ChooseMembers(std::span<const opencl::DeviceInfo> devices,
                                        const Settings& settings, const Resources& resources);

}  // namespace fovea::server
