#include "fovea/app/resources.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <thread>

namespace fovea::server {
namespace {

namespace fs = std::filesystem;

// "No limit" is written as "max" or -1, neither of which gets past the checks here.
void ApplyLimitsIn(const fs::path& group, Resources& resources) {
  for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
    uint64_t bytes = 0;
    if (std::ifstream(group / name) >> bytes) {
      resources.memory_bytes = std::min(resources.memory_bytes, bytes);
    }
  }
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota > 0 && period > 0) {
    resources.cpus = std::min<size_t>(resources.cpus, (quota + period - 1) / period);
  }
}

}  // namespace

Resources MachineResources() {
  cpu_set_t allowed;
  const bool known = sched_getaffinity(0, sizeof(allowed), &allowed) == 0;
  return {static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)),
          known ? CPU_COUNT(&allowed) : std::max(1U, std::thread::hardware_concurrency())};
}

Resources WithinContainer(Resources machine, const fs::path& root) {
  std::ifstream memberships(root / "proc/self/cgroup");
  std::string number;
  std::string controllers;  // Empty in version 2; in version 1, the name of their folder.
  std::string path;
  while (std::getline(memberships, number, ':') && std::getline(memberships, controllers, ':') &&
         std::getline(memberships, path)) {
    // A limit may be on any ancestor, and a container may see its own group as the top.
    fs::path group = root / "sys/fs/cgroup" / controllers;
    ApplyLimitsIn(group, machine);
    for (const fs::path& part : fs::path(path).relative_path()) {
      group /= part;
      ApplyLimitsIn(group, machine);
    }
  }
  return machine;
}

}  // namespace fovea::server
