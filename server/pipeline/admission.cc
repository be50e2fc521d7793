#include "fovea/pipeline/admission.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace fovea::server {

std::unique_ptr<Ticket> Admission::Admit(uint64_t caller, Cost cost, Wake wake) {
  std::unique_ptr<Ticket> ticket(new Ticket(*this, Ticket::Kind::kWork, caller, cost));
  const std::lock_guard lock(mutex_);
  if (set_used_bytes_ != 0 && set_used_bytes_ + cost.bytes > work_bytes()) {
    throw Error(Reason::kOverloaded,
                "descriptor sets hold memory that so large an image needs; retry after the delay, "
                "or raise the server's --host-memory");
  }
  waiting_for_work_.push_back(ticket.get());
  GrantWork();
  ticket->wake_ = std::move(wake);
  return ticket;
}

std::unique_ptr<Ticket> Admission::Hold(size_t bytes, Wake wake) {
  std::unique_ptr<Ticket> ticket(new Ticket(*this, Ticket::Kind::kIntake, 0, {bytes}));
  const std::lock_guard lock(mutex_);
  waiting_for_intake_.push_back(ticket.get());
  GrantIntake();
  ticket->wake_ = std::move(wake);
  return ticket;
}

std::unique_ptr<Ticket> Admission::TryHold(size_t bytes) {
  const std::lock_guard lock(mutex_);
  if (intake_used_bytes_ + bytes > intake_bytes()) return nullptr;
  std::unique_ptr<Ticket> ticket(new Ticket(*this, Ticket::Kind::kIntake, 0, {bytes}));
  intake_used_bytes_ += bytes;
  ticket->Grant();
  return ticket;
}

std::unique_ptr<Ticket> Admission::TryKeep(size_t bytes) {
  const std::lock_guard lock(mutex_);
  const size_t sets = set_used_bytes_ + bytes;
  const auto shut_out = [&](const Ticket* each) { return sets + each->cost_.bytes > work_bytes(); };
  if (sets > set_bytes() || work_used_bytes_ + bytes > work_bytes() ||
      std::ranges::any_of(waiting_for_work_, shut_out)) {
    return nullptr;
  }
  std::unique_ptr<Ticket> ticket(new Ticket(*this, Ticket::Kind::kSet, 0, {bytes}));
  set_used_bytes_ = sets;
  work_used_bytes_ += bytes;
  ticket->Grant();
  return ticket;
}

Admission::Usage Admission::usage() const {
  const std::lock_guard lock(mutex_);
  const Turn turn = TurnAfter(0);
  return {.reserved_bytes = intake_used_bytes_ + work_used_bytes_,
          .set_bytes = set_used_bytes_,
          .waiting_tickets = waiting_for_intake_.size() + waiting_for_work_.size(),
          .expected_wait = turn.wait,
          .full = !turn.acceptable};
}

Seconds Admission::RetryDelay() const {
  // By then there is room, and the queue has not yet run dry.
  return std::clamp(usage().expected_wait / 2, Seconds(0.1), Seconds(5));
}

// Callers take turns, so a caller's next image waits for no more images of each other caller than
// it has itself, and one.
Admission::Turn Admission::TurnAfter(size_t own_unfinished) const {
  Seconds wait{};
  size_t ahead = 0;
  for (const auto& [caller, account] : accounts_) {
    if (account.unfinished == 0) continue;
    const size_t count = std::min(account.unfinished, own_unfinished + 1);
    wait += account.backlog * count / account.unfinished;
    ahead += count;
  }
  const size_t most = settings_.max_images - (own_unfinished == 0 ? 0 : settings_.max_images / 4);
  return {wait, unfinished_ < most && (wait <= settings_.max_wait || ahead <= settings_.lanes)};
}

void Admission::GrantIntake() {
  while (!waiting_for_intake_.empty()) {
    Ticket& ticket = *waiting_for_intake_.front();
    if (intake_used_bytes_ + ticket.cost_.bytes > intake_bytes()) return;
    intake_used_bytes_ += ticket.cost_.bytes;
    waiting_for_intake_.pop_front();
    ticket.Grant();
  }
}

void Admission::GrantWork() {
  size_t hopeless_from = std::numeric_limits<size_t>::max();  // Waits grow with a caller's backlog.
  for (auto next = waiting_for_work_.begin(); next != waiting_for_work_.end();) {
    const auto place = next++;
    Ticket& ticket = **place;
    const auto known = accounts_.find(ticket.caller_);
    const bool newcomer = known == accounts_.end();
    if (work_used_bytes_ + ticket.cost_.bytes > work_bytes() - (newcomer ? 0 : work_bytes() / 4)) {
      if (newcomer) return;  // Or small images could keep a large one out for ever.
      continue;
    }
    const size_t own_unfinished = newcomer ? 0 : known->second.unfinished;
    if (own_unfinished >= hopeless_from) continue;
    if (!TurnAfter(own_unfinished).acceptable) {
      hopeless_from = own_unfinished;
      continue;
    }
    Account& account = accounts_[ticket.caller_];
    ++account.tickets;
    ++account.unfinished;
    account.backlog += ticket.cost_.time;
    ++unfinished_;
    work_used_bytes_ += ticket.cost_.bytes;
    waiting_for_work_.erase(place);
    ticket.Grant();
  }
}

// Takes a granted image out of the backlog, and leaves it `bytes`.
void Admission::Settle(Ticket& ticket, size_t bytes) {
  work_used_bytes_ = work_used_bytes_ - std::exchange(ticket.cost_.bytes, bytes) + bytes;
  if (std::exchange(ticket.finished_, true)) return;
  Account& account = accounts_.at(ticket.caller_);
  --account.unfinished;
  account.backlog -= ticket.cost_.time;
  --unfinished_;
}

Ticket::~Ticket() {
  const std::lock_guard lock(admission_.mutex_);
  if (kind_ == Kind::kIntake) {
    if (granted_) {
      admission_.intake_used_bytes_ -= cost_.bytes;
    } else {
      admission_.waiting_for_intake_.remove(this);
    }
    admission_.GrantIntake();
    return;
  }
  if (kind_ == Kind::kSet) {
    admission_.set_used_bytes_ -= cost_.bytes;
    admission_.work_used_bytes_ -= cost_.bytes;
  } else if (granted_) {
    admission_.Settle(*this, 0);
    if (--admission_.accounts_[caller_].tickets == 0) admission_.accounts_.erase(caller_);
  } else {
    admission_.waiting_for_work_.remove(this);
  }
  admission_.GrantWork();
}

bool Ticket::granted() const {
  const std::lock_guard lock(admission_.mutex_);
  return granted_;
}

void Ticket::KeepOnly(size_t result_bytes) {
  const std::lock_guard lock(admission_.mutex_);
  admission_.Settle(*this, result_bytes);
  admission_.GrantWork();
}

void Ticket::Grant() {
  granted_ = true;
  if (wake_) wake_();
}

}  // namespace fovea::server
