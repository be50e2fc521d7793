// All that the pool knows of the work that it runs.
#pragma once

#include <any>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fovea/core/error.h"
#include "fovea/core/host_memory.h"
#include "fovea/opencl/device.h"
#include "fovea/pool/caller.h"
#include "fovea/pool/workspace.h"

namespace fovea::pool {

// Short work may go ahead beside work that has taken longer than this.
constexpr Seconds kShortTask{0.5};

// The one estimate that admission, the limits and the pool all use.
struct Cost {
  size_t host_bytes = 0;
  size_t device_bytes = 0;
  double work = 0;  // In weighted pixels.
  Seconds time{};   // On one lane.

  bool is_short() const { return time <= kShortTask; }
};

// The device that a task is meant for, chosen before its input is made. See Pool::Place.
struct Placement {
  size_t index = 0;  // Among the pool's members.
  opencl::Device device;
  std::shared_ptr<const void> token;  // Its copies count the tasks that are meant for the device.
};

// Pinned for the placement's device, if there is one and it can. Throws Error(kOutOfMemory).
HostBlock AllocateHost(const std::optional<Placement>& placement, size_t bytes);

struct Result {
  std::any value;
  std::optional<Error> error;
};

// Builds and tests kernels that the start leaves out. Throws an Error if they do not work.
using WarmUp = void (*)(Workspace&);

// A task never changes and owns its input, since a hung device may go on with it at any later time.
class Task {
 public:
  virtual ~Task() = default;

  // Tasks of one kind use the same buffers of a lane.
  virtual std::string_view kind() const = 0;

  // Whether the two can share launches, and how many like it can on a device with this tuning.
  virtual bool CanRunWith(const Task& /*other*/) const { return false; }
  virtual size_t MostTogether(const opencl::Tuning& /*tuning*/) const { return 1; }

  // Runs this task and those after it in `batch`, and returns a result for each. An exception is
  // the result of all.
  virtual std::vector<Result> Run(std::span<const std::shared_ptr<const Task>> batch,
                                  Workspace& workspace) const = 0;

  std::shared_ptr<const Caller> caller;
  Cost cost;
  std::optional<Placement> placement;
  // It fails with kOverloaded if it is still waiting behind long work by then.
  Clock::time_point start_by = kNever;
  // It comes before a device's first task that names it, and has as much time as a start.
  WarmUp warm_up = nullptr;
};

using Batch = std::vector<std::shared_ptr<const Task>>;

struct Completion {
  Result result;
  std::string device;  // Empty if the task reached none.
  Seconds compute{};
  bool blamed = false;  // The task itself seems to fault devices, and should be run nowhere else.
};

}  // namespace fovea::pool
