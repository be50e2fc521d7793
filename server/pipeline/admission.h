#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "fovea/pool/job.h"

namespace fovea::server {

using pool::Clock;
using pool::Seconds;

// What an image takes from the server.
struct Cost {
  size_t bytes = 0;  // Host memory: the request, its pixels and its result.
  Seconds time{};    // How much longer it makes the queue.
};

struct AdmissionSettings {
  size_t budget_bytes = size_t{1} << 30;
  Seconds max_wait{5};
  size_t max_images = 4096;  // Admitted and not yet computed.
  size_t lanes = 1;          // With no more images ahead than this, any wait is accepted.
};

// Decides when an image may enter the pipeline, by memory and by expected wait.
//
// A quarter of the budget is the intake, for uploads and for requests that wait; the rest is for
// admitted images. Those never need intake, so the two cannot deadlock. A caller that already has
// an image inside leaves a quarter of that rest to callers that have none.
//
// Descriptor sets may borrow a third of that rest. They stay for as long as their callers like, so
// nothing ever waits for them: a set without room is refused, and so is an image that only their
// release could make room for.
//
// Any thread may call it, and it must outlive its tickets.
class Admission {
 public:
  // A claim on the budget, granted or waiting, which ends when it is destroyed.
  class Ticket;
  // Says that a waiting ticket was granted. It runs under a lock, so it must not use any ticket.
  using Wake = std::function<void()>;

  struct Usage {
    size_t reserved_bytes = 0;
    size_t set_bytes = 0;  // The part of that which descriptor sets hold.
    size_t waiting_tickets = 0;
    Seconds expected_wait{};  // For a new caller.
    bool full = false;        // A new caller would have to wait, however small its image.
  };

  explicit Admission(AdmissionSettings settings) : settings_(settings) {}

  const AdmissionSettings& settings() const { return settings_; }

  // The most that one ticket may ask for.
  size_t intake_bytes() const { return settings_.budget_bytes / 4; }
  size_t work_bytes() const { return settings_.budget_bytes - intake_bytes(); }
  size_t set_bytes() const { return work_bytes() / 3; }

  // Each returns a ticket that is either granted already, or calls `wake` when it is. Admit throws
  // Error(kOverloaded) if descriptor sets leave too little for it.
  std::unique_ptr<Ticket> Admit(uint64_t caller, Cost cost, Wake wake);
  std::unique_ptr<Ticket> Hold(size_t bytes, Wake wake);

  // Intake for bytes that have arrived already, ahead of any who wait; null if there is no room.
  std::unique_ptr<Ticket> TryHold(size_t bytes);

  // Memory for a descriptor set; null if there is no room now.
  std::unique_ptr<Ticket> TryKeep(size_t bytes);

  Usage usage() const;

  // When a refused caller should try again.
  Seconds RetryDelay() const;

 private:
  struct Account {
    size_t tickets = 0;
    size_t unfinished = 0;
    Seconds backlog{};
  };
  struct Turn {
    Seconds wait{};
    bool acceptable = false;
  };

  Turn TurnAfter(size_t own_unfinished) const;
  void GrantIntake();
  void GrantWork();
  void Settle(Ticket& ticket, size_t bytes);

  const AdmissionSettings settings_;
  mutable std::mutex mutex_;
  std::unordered_map<uint64_t, Account> accounts_;
  std::list<Ticket*> waiting_for_intake_;
  std::list<Ticket*> waiting_for_work_;
  size_t intake_used_bytes_ = 0;
  size_t work_used_bytes_ = 0;  // With the sets.
  size_t set_used_bytes_ = 0;
  size_t unfinished_ = 0;
};

class Admission::Ticket {
 public:
  Ticket(const Ticket&) = delete;
  Ticket& operator=(const Ticket&) = delete;
  ~Ticket();

  bool granted() const;

  // The admitted image has left the queues, and holds only its result from now on.
  void KeepOnly(size_t result_bytes);

 private:
  friend class Admission;
  enum class Kind { kIntake, kWork, kSet };

  Ticket(Admission& admission, Kind kind, uint64_t caller, Cost cost)
      : admission_(admission), kind_(kind), caller_(caller), cost_(cost) {}

  void Grant();

  Admission& admission_;
  Kind kind_;
  uint64_t caller_;
  Cost cost_;
  Wake wake_;
  bool granted_ = false;
  bool finished_ = false;
};

using Ticket = Admission::Ticket;

}  // namespace fovea::server
