#include "fovea/pool/slot.h"

#include <algorithm>

namespace fovea::pool {

Slot::Slot(size_t number, const Member& device, Seconds quarantine)
    : index(number),
      member(device),
      health(quarantine),
      reclaimer(device),
      workers(device.lanes + 1) {}

bool Slot::Suits(const Entry& entry) const {
  return !health.dead() && entry.faulted_on != this &&
         entry.task->cost.device_bytes <= member.budget_bytes;
}

Tenure Slot::TenureOf(const Entry& entry) const {
  if (entry.ran_out_of_memory) return Tenure::kExclusive;
  return entry.task->cost.device_bytes > member.share_bytes() ? Tenure::kWhole : Tenure::kLane;
}

bool Slot::RunsLongWork() const { return std::ranges::any_of(workers, &Worker::runs_long); }

bool Slot::IsOpen(size_t lane) const {
  if (!health.healthy()) return false;
  if (!IsSpare(lane)) return claim == Tenure::kLane;
  return claim != Tenure::kExclusive && !HasIdleLane() && !workers[lane].runs_long &&
         RunsLongWork();
}

bool Slot::HasIdleLane() const {
  return health.healthy() && claim == Tenure::kLane &&
         std::any_of(workers.begin(), workers.end() - 1,
                     [](const Worker& worker) { return worker.driver_call == 0; });
}

bool Slot::FitsSpare(const Entry& entry) const {
  const Task& task = *entry.task;
  if (!task.cost.is_short() || !lanes->IsWarmFor(task) || entry.failed_before() ||
      TenureOf(entry) != Tenure::kLane) {
    return false;
  }
  size_t planned_bytes = 0;
  for (const Worker& worker : workers) {
    for (const Entry& other : worker.entries) {
      if (worker.runs_long && other.task->caller == task.caller) return false;
      planned_bytes += other.task->cost.device_bytes;
    }
  }
  return std::max(planned_bytes, lanes->held_bytes()) + task.cost.device_bytes <=
         member.budget_bytes;
}

void Slot::BeginWork() {
  if (running++ == 0) busy_since = Clock::now();
}

void Slot::EndWork() {
  if (--running == 0) busy += Clock::now() - busy_since;
}

DeviceStatus Slot::Status() const {
  return {.member = member,
          .state = health.state(),
          .cause = health.cause(),
          .held_bytes = lanes ? lanes->held_bytes() : 0,
          .busy = busy + (running == 0 ? Seconds() : Clock::now() - busy_since),
          .tasks = tasks,
          .batches = batches,
          .faults = faults};
}

}  // namespace fovea::pool
