#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>

namespace fovea::server {

// What this process may use.
struct Resources {
  uint64_t memory_bytes = 0;
  size_t cpus = 1;
};

// The machine's memory, and the processors that the process may run on.
Resources MachineResources();

// `machine`, lowered to the limits of the process's control groups, version 1 or 2. /proc and /sys
// are looked for under `root`.
Resources WithinContainer(Resources machine, const std::filesystem::path& root = "/");

}  // namespace fovea::server
