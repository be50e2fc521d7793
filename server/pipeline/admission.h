#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <unordered_set>
#include <utility>

#include "fovea/pipeline/memory_line.h"
#include "fovea/pipeline/waiting_room.h"

namespace fovea::server {

// What an image or a pair takes from the server.
struct Demand {
  size_t bytes = 0;      // Host memory: the request, its pixels and its result.
  Seconds time{};        // How much longer it makes the queue.
  bool is_short = true;  // It can go ahead beside long work.
};

struct AdmissionSettings {
  size_t budget_bytes = size_t{1} << 30;
  Seconds max_wait{5};
  size_t max_unfinished = 4096;
  size_t lanes = 1;         // With no more work ahead than this, any wait is accepted.
  Seconds slow_reading{1};  // A caller that takes longer over one result reads slowly.
  Seconds stall_limit{
      3};  // With one that takes no chunk, while others lack the memory that it holds.
};

// Decides when work may begin, by memory and by expected wait. docs/operations.md has the rules.
//
// Any thread may call it, and it must outlive its tickets.
class Admission {
 public:
  using Wake = WaitingRoom::Wake;

  // A claim on the budget, which ends when it is destroyed.
  class Ticket;

  // What one call has inside.
  class Account {
   public:
    // A stream waits for as long as it must. A single call waits briefly, or is refused.
    // `wake` says that it must give way.
    explicit Account(bool is_stream, Wake wake = {})
        : is_stream_(is_stream), wake_(std::move(wake)) {}

    // The caller has taken a chunk of a result.
    void NoteReading() { read_at_ = Clock::now(); }
    // It has all but stopped reading, and others need the memory of its results.
    bool must_give_way() const { return must_give_way_; }

   private:
    friend class Admission;

    bool is_stream_;
    Wake wake_;
    std::atomic<Clock::time_point> read_at_;
    std::atomic<bool> must_give_way_ = false;
    bool closed_ = false;
    size_t tickets_ = 0;  // Those that were granted.
    size_t bytes_ = 0;
    size_t unfinished_ = 0;
    size_t unsent_bytes_ = 0;
    Seconds backlog_{};
    Seconds backlog_for_short_{};  // In which long work counts only until it lets short work by.
    Clock::time_point sending_since_;  // Of the result that is next to go.
    Clock::time_point slow_until_;     // It took long over the one before.
  };

  struct Usage {
    size_t reserved_bytes = 0;
    size_t set_bytes = 0;  // The part of that which descriptor sets hold.
    size_t waiting_tickets = 0;
    Seconds expected_wait{};          // For a new caller.
    bool full = false;                // A single call would be refused, however small its image.
    bool sets_shut_out_work = false;  // Lately, an image has needed memory that sets hold.
  };

  explicit Admission(AdmissionSettings settings) : settings_(settings) {}

  const AdmissionSettings& settings() const { return settings_; }

  // The budget's parts. The first is the Intake's, and sets may borrow from the second.
  size_t intake_bytes() const { return settings_.budget_bytes / 4; }
  size_t work_bytes() const { return settings_.budget_bytes - intake_bytes(); }
  size_t set_bytes() const { return work_bytes() / 3; }

  // The ticket is granted or refused already, or else it calls `wake` when it is.
  std::shared_ptr<Ticket> Admit(std::shared_ptr<Account> account, Demand demand, Wake wake);
  // Refuses the tickets that wait, now or later, since their caller has gone.
  void Close(Account& account);

  // An empty ticket for a descriptor set to grow; null if all of `bytes` would not fit now.
  std::shared_ptr<Ticket> TryReserveSet(size_t bytes);

  Usage usage() const;
  // The bytes that a stream could have now, if no stream is already waiting its turn.
  size_t RoomForStreams() const;
  // When a refused caller should try again.
  Seconds RetryDelay() const;

 private:
  struct Totals {
    size_t slow_bytes = 0;    // Of the callers that read slowly.
    size_t stream_bytes = 0;  // Of the other streams.
  };
  struct Turn {
    Seconds wait{};
    bool acceptable = false;
  };
  class Round;

  bool ReadsSlowly(const Account& account) const;
  bool KeepsUp(const Account& account) const;
  bool SetsCanGrow(size_t bytes) const;
  Totals Sum() const;
  Turn TurnOf(bool is_stream, size_t own_unfinished, bool is_short) const;
  void Enqueue(Ticket& ticket);
  bool Review(WaitingRoom::Wakes& wakes);
  void EvictReader(WaitingRoom::Wakes& wakes);
  void Grant(Ticket& ticket);
  Seconds TimeForShort(const Demand& demand) const;
  void Resize(Ticket& ticket, size_t bytes);
  void Settle(Ticket& ticket);
  void Release(Ticket& ticket);

  const AdmissionSettings settings_;
  MemoryLine line_{work_bytes()};
  std::unordered_set<Account*> accounts_;  // Those with a granted ticket.
  std::list<Ticket*> waiting_;
  size_t set_used_bytes_ = 0;  // With what they are waiting for.
  size_t unfinished_ = 0;
  bool streams_wait_ = false;
  Clock::time_point shut_out_until_;
  WaitingRoom room_{[this](WaitingRoom::Wakes& wakes) { return Review(wakes); }};
};

class Admission::Ticket {
 public:
  enum class State { kWaiting, kGranted, kRefused };

  Ticket(const Ticket&) = delete;
  Ticket& operator=(const Ticket&) = delete;
  ~Ticket();

  State state() const;

  // For work that has outgrown its estimate: takes `bytes` in all, if that needs no wait.
  bool TryGrow(size_t bytes);
  // Keeps only `kept_bytes`, waits at the front for `bytes` in all, and calls `wake` when that is
  // decided, perhaps at once. False if others that wait to grow hold what it would need, or a set
  // has no room.
  bool Grow(size_t kept_bytes, size_t bytes, Wake wake);

  // Once only: the work is done, and holds only its result until that has been sent.
  void KeepOnly(size_t result_bytes);

 private:
  friend class Admission;

  Ticket(Admission& admission, std::shared_ptr<Account> account, Demand demand);

  bool is_set() const { return account_ == nullptr; }
  bool is_single() const;
  size_t missing_bytes() const { return demand_.bytes - holding_.bytes; }

  Admission& admission_;
  std::shared_ptr<Account> account_;
  Demand demand_;
  MemoryLine::Holding holding_;
  State state_ = State::kRefused;
  Wake wake_;
  Clock::time_point since_ = Clock::now();
  bool admitted_ = false;  // If it waits now, that is to grow.
  bool finished_ = false;
};

using Account = Admission::Account;
using Ticket = Admission::Ticket;

}  // namespace fovea::server
