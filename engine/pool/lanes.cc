#include "fovea/pool/lanes.h"

#include <malloc.h>

#include <algorithm>
#include <utility>

#include "fovea/opencl/context.h"

namespace fovea::pool {
namespace {

opencl::Device Open(const Member& member, const PoolSettings& settings) {
  opencl::DeviceSettings device = settings.device;
  if (settings.batch_pixels != 0) {
    device.test_tuning = true;
    device.tuning = device.tuning.value_or(opencl::Tuning::For(member.info));
    device.tuning->shared_pixels = static_cast<int>(settings.batch_pixels);
    device.tuning->match_pairs = opencl::Tuning().match_pairs;
    device.tuning->verify_pairs = opencl::Tuning().verify_pairs;
  }
  return opencl::Device(member.info, device);
}

}  // namespace

Lanes::Lanes(const Member& member, const PoolSettings& settings, bool test)
    : member_(member), device_(Open(member, settings)) {
  while (lanes_.size() <= member.lanes) lanes_.push_back({Workspace(device_)});
  // Testing every lane also leaves none with a slow first task.
  for (size_t lane = 0; test && lane < member.lanes; ++lane) {
    settings.self_test(lanes_[lane].workspace);
    if (held_bytes(lane) > member.share_bytes()) lanes_[lane].workspace.ReleaseMemory();
  }
  device_.context().budget().SetLimit(member.budget_bytes);
}

size_t Lanes::held_bytes() const { return device_.context().budget().used_bytes(); }

size_t Lanes::pinned_bytes() const { return device_.context().host_pool().pinned_bytes(); }

size_t Lanes::MostTogether(const Task& task) const {
  const size_t room_bytes =
      std::min<size_t>(member_.share_bytes(), device_.info().max_allocation_bytes);
  return std::clamp<size_t>(room_bytes / std::max<size_t>(task.cost.device_bytes, 1), 1,
                            task.MostTogether(device_.tuning()));
}

void Lanes::GiveBack(size_t lane, Reclaimer::What what) {
  if (what == Reclaimer::What::kAll) lanes_[lane].workspace.ReleaseMemory();
  device_.context().host_pool().ReleaseIdle();
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

bool Lanes::IsWarmFor(const Task& task) const {
  const std::lock_guard lock(mutex_);
  return warm_.contains(task.warm_up);
}

std::optional<Error> Lanes::WarmUpFor(size_t lane, const Task& task) {
  try {
    task.warm_up(lanes_[lane].workspace);
  } catch (const std::exception&) {
    return CurrentError();
  }
  const std::lock_guard lock(mutex_);
  warm_.insert(task.warm_up);
  return std::nullopt;
}

std::vector<Completion> Lanes::Run(size_t lane, const Batch& batch, Tenure tenure,
                                   std::function<void()> checkpoint) {
  const Task& first = *batch.front();
  Workspace& workspace = lanes_[lane].workspace;
  const bool reuses_buffers = std::exchange(lanes_[lane].last_kind, first.kind()) == first.kind();
  size_t largest_bytes = 0;
  for (const auto& task : batch) largest_bytes = std::max(largest_bytes, task->cost.device_bytes);
  workspace.limit_bytes = std::max(member_.planning_bytes(), largest_bytes);
  workspace.share_bytes = lane < member_.lanes ? member_.share_bytes() : 0;
  workspace.checkpoint = std::move(checkpoint);
  device_.context().budget().SetExclusive(tenure == Tenure::kExclusive);

  const Clock::time_point start = Clock::now();
  std::vector<Result> results;
  try {
    if (tenure != Tenure::kLane) {
      for (Lane& each : lanes_) each.workspace.ReleaseMemory();
    } else if (!reuses_buffers &&
               held_bytes(lane) + batch.size() * largest_bytes > member_.share_bytes()) {
      workspace.ReleaseMemory();
    }
    results = first.Run(batch, workspace);
  } catch (const std::exception&) {
    results.assign(batch.size(), {.error = CurrentError()});
  }
  const Seconds part = Seconds(Clock::now() - start) / batch.size();
  workspace.checkpoint = nullptr;
  if (held_bytes(lane) > workspace.share_bytes) workspace.ReleaseMemory();

  std::vector<Completion> completions;
  completions.reserve(results.size());
  for (Result& result : results)
    completions.push_back({std::move(result), member_.info.name, part});
  return completions;
}

}  // namespace fovea::pool
