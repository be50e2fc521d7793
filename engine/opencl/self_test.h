// Checks kernels against known answers before their first use on a device, because a driver may
// compile them wrongly and say nothing.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fovea/opencl/device.h"
#include "fovea/opencl/program_cache.h"

namespace fovea::opencl {

// What is wrong with a result, if anything is.
using Fault = std::optional<std::string>;

struct SelfTest {
  std::string_view name;
  // It is given a device on trial, and may throw what the kernels' users do.
  std::function<Fault(const Device&)> run;
};

// The first tuning that passes all of the tests: the device's own, its portable twin, one with
// smaller work-groups, or the other shape. Throws Error(kDeviceFault) if none does.
const Tuning& TrustedTuning(const Device& device, std::span<const SelfTest> tests);

// For work that the host can do in the kernels' place.
bool Passes(const Device& device, const Tuning& trusted, const SelfTest& test);

// Throws Error(kDeviceFault), which names the driver, if there is a fault.
void RequireRight(const DeviceInfo& device, std::string_view test, const Fault& fault);

// A device's verdicts. Each is reached once, and is cached beside the built programs. Any thread
// may call it.
class Verdicts {
 public:
  Verdicts(const DeviceInfo& info, const Tuning& first, const ProgramCache& cache, bool enabled);

  bool enabled() const { return !tunings_.empty(); }
  const std::vector<Tuning>& tunings() const { return tunings_; }  // In order of preference.

  Fault Of(const Device& device, const Tuning& tuning, const SelfTest& test);
  // Once a way round the fault has been found, warns of it and caches it. A refusal is not cached,
  // so a device that was broken for a while gets another chance.
  void WorkAround(const Tuning& tuning, const SelfTest& test, std::string_view how);

 private:
  struct Verdict {
    std::mutex mutex;
    bool reached = false;
    bool lasting = true;  // A build may fail for a passing reason, such as a full disk.
    bool reported = false;
    Fault fault;
  };

  Verdict& Find(const Tuning& tuning, const SelfTest& test);

  const DeviceInfo info_;
  const ProgramCache& cache_;
  std::vector<Tuning> tunings_;
  std::mutex mutex_;
  std::map<std::pair<std::string_view, ptrdiff_t>, Verdict> verdicts_;  // By test and tuning.
};

}  // namespace fovea::opencl
