#include "fovea/pipeline/job.h"

#include <algorithm>
#include <utility>

namespace fovea::server {

Job::Job(Origin origin, std::string id)
    : origin_(std::move(origin)), outcome_{.id = std::move(id)} {}

void Job::SetCost(const pool::Cost& cost, Seconds decoding) {
  cost_ = cost;
  // The stages overlap, so the slower one sets the rate.
  const size_t lanes = std::max<size_t>(1, stages().pool.healthy_lanes());
  demand_ = {cost.host_bytes, std::max(decoding / stages().decoders.threads(), cost.time / lanes),
             cost.is_short() && decoding <= pool::kShortTask};
}

void Job::Start(std::shared_ptr<Ticket> ticket) {
  outcome_.ticket = std::move(ticket);
  admitted_ = Clock::now();
  if (!origin_.is_stream) start_by_ = pool::After(stages().admission.settings().max_wait);
  Run();
}

void Job::Submit(std::shared_ptr<pool::Task> task) {
  task->caller = origin_.caller;
  task->cost = cost_;
  task->start_by = std::exchange(start_by_, pool::kNever);
  stages().pool.Submit(std::move(task), [self = shared_from_this()](pool::Completion completion) {
    self->OnCompletion(std::move(completion));
  });
}

void Job::Finish(pool::Completion completion) {
  Timings& timings = outcome_.timings;
  timings.compute = completion.compute;
  timings.queue = Clock::now() - admitted_ - timings.decode - timings.compute;
  outcome_.device = std::move(completion.device);
  outcome_.error = std::move(completion.result.error);
  outcome_.blamed = completion.blamed;
  outcome_.ticket->KeepOnly(outcome_.error ? 0 : TakeResult(completion));
  origin_.mailbox->Put(std::move(outcome_));
}

Error Overloaded() {
  return {Reason::kOverloaded, "the server is full; retry after the delay, or add servers"};
}

}  // namespace fovea::server
