#include "fovea/pool/pool.h"

#include <algorithm>
#include <utility>

#include "fovea/pool/scheduler.h"

namespace fovea::pool {

Pool::Pool(PoolSettings settings) : scheduler_(std::make_shared<Scheduler>(std::move(settings))) {
  scheduler_->Start();
}

Pool::~Pool() { scheduler_->Stop(); }

const Member& Pool::largest_member() const {
  return *std::ranges::max_element(scheduler_->settings().members, {}, &Member::budget_bytes);
}

std::optional<Placement> Pool::Place(const Cost& cost) { return scheduler_->Place(cost); }

void Pool::Submit(std::shared_ptr<const Task> task, Done done) {
  scheduler_->Submit({std::move(task), std::move(done)});
}

void Pool::Withdraw(const Caller& caller) { scheduler_->Withdraw(caller); }

std::vector<DeviceStatus> Pool::devices() const { return scheduler_->devices(); }

size_t Pool::healthy_lanes() const { return scheduler_->healthy_lanes(); }

size_t Pool::queued_tasks() const { return scheduler_->queued_tasks(); }

}  // namespace fovea::pool
