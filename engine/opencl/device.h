#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>

#include "fovea/core/host_memory.h"
#include "fovea/opencl/discovery.h"
#include "fovea/opencl/tuning.h"

namespace fovea::opencl {

// $XDG_CACHE_HOME/fovea or ~/.cache/fovea; empty if neither variable is set.
std::filesystem::path DefaultCacheFolder();

struct DeviceSettings {
  // Where built programs and the verdicts of their self-tests are kept between runs; empty keeps
  // none.
  std::filesystem::path cache_folder = DefaultCacheFolder();
  // Unset takes the table's entry for the device, or another if that one fails a self-test.
  std::optional<Tuning> tuning;
  // Released pinned memory that is kept for reuse.
  size_t max_idle_host_bytes = size_t{512} << 20;
  // Whether a given tuning is tested and replaced like the table's. Otherwise it is used as it is.
  bool test_tuning = false;
};

class Context;

// An open OpenCL device: its context, its built programs and its pinned host memory. Copies refer
// to the same device, and any thread may call them.
class Device {
 public:
  // Throws Error(kDeviceFault).
  explicit Device(const DeviceInfo& info, const DeviceSettings& settings = {});

  const DeviceInfo& info() const;

  // Host memory that this device reads and writes at full speed, and that any device can use. It
  // may outlive the Device. Throws Error(kOutOfMemory).
  HostBlock AllocateHost(size_t bytes) const;

  Context& context() const { return *context_; }

  // What a self-test runs on: its lanes have this tuning, and stand outside the memory budget.
  Device OnTrial(const Tuning& tuning) const;
  bool on_trial() const { return trial_.has_value(); }
  // What a new lane starts with.
  const Tuning& tuning() const;

 private:
  std::shared_ptr<Context> context_;
  std::optional<Tuning> trial_;
};

}  // namespace fovea::opencl
