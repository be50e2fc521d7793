#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "fovea/pipeline/mailbox.h"
#include "fovea/pipeline/outcome.h"
#include "fovea/pipeline/stages.h"
#include "fovea/pool/task.h"

namespace fovea::server {

// What a job needs of its session, which it may outlive.
struct Origin {
  Stages& stages;
  std::shared_ptr<pool::Caller> caller;
  std::shared_ptr<Mailbox> mailbox;
  bool is_stream = true;
};

// One request's way from admission to its outcome. It passes from thread to thread, and only one
// has it at a time.
class Job : public std::enable_shared_from_this<Job> {
 public:
  Job(Origin origin, std::string id);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  virtual ~Job() = default;

  const std::string& id() const { return outcome_.id; }
  const Demand& demand() const { return demand_; }
  // The memory that it holds until it is admitted.
  virtual size_t request_bytes() const { return 0; }

  // With a ticket that was granted. Exactly one outcome then reaches the mailbox.
  void Start(std::shared_ptr<Ticket> ticket);

 protected:
  virtual void Run() = 0;
  // For a task that has succeeded: moves its value into the outcome, and returns that one's bytes.
  virtual size_t TakeResult(pool::Completion& completion) = 0;
  virtual void OnCompletion(pool::Completion completion) { Finish(std::move(completion)); }

  // Sets what it asks of the pool and of admission. `decoding` is its time on a decoding thread.
  void SetCost(const pool::Cost& cost, Seconds decoding = {});
  // Fills in the task's caller and cost, and queues it.
  void Submit(std::shared_ptr<pool::Task> task);
  void Finish(pool::Completion completion);
  void Fail(const Error& error) { Finish({{.error = error}}); }

  Stages& stages() const { return origin_.stages; }
  const pool::Caller& caller() const { return *origin_.caller; }
  const pool::Cost& cost() const { return cost_; }
  Outcome& outcome() { return outcome_; }

 private:
  Origin origin_;
  pool::Cost cost_;
  Demand demand_;
  Outcome outcome_;
  Clock::time_point start_by_ = pool::kNever;
  Clock::time_point admitted_;
};

// The error for a request that the server has no room for now.
Error Overloaded();

}  // namespace fovea::server
