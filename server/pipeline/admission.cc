#include "fovea/pipeline/admission.h"

#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include "fovea/pool/task.h"

namespace fovea::server {
namespace {

using enum Ticket::State;

constexpr Seconds kLeastRetryDelay{0.1};
constexpr Seconds kMostRetryDelay{5};
// When this many small single calls wait for memory, more are refused before they are read.
constexpr size_t kMostSmallWaiters = 8;

}  // namespace

// One pass down the waiting tickets.
class Admission::Round {
 public:
  explicit Round(Admission& admission) : admission_(admission), line_(admission.line_) {}

  Ticket::State Judge(Ticket& ticket) {
    if (!ticket.is_set() && ticket.account_->closed_) return kRefused;
    const bool shut_out =
        !ticket.is_set() && admission_.set_used_bytes_ + ticket.demand_.bytes > capacity_;
    if (shut_out) {
      admission_.shut_out_until_ = pool::After(2 * kMostRetryDelay);
      return ticket.is_single() ? kRefused : kWaiting;
    }
    if (MayHaveMemory(ticket)) return kGranted;
    // A single call waits on for as long as it is first and those before it are leaving.
    if (line_.IsFirst(&ticket)) ticket.since_ = line_.moved_at();
    const bool late = ticket.is_single() && !ticket.admitted_ &&
                      Clock::now() - ticket.since_ >= admission_.settings_.max_wait;
    if (late && line_.IsFirst(&ticket)) has_first_ = false;
    return late ? kRefused : kWaiting;
  }

  void Recount() { totals_ = admission_.Sum(); }
  bool has_first() const { return has_first_; }
  bool lacks_memory() const { return lacks_memory_; }
  bool streams_wait() const { return streams_wait_; }

 private:
  bool MayHaveMemory(const Ticket& ticket) {
    if (ticket.admitted_) {
      if (!ticket.is_set() && !admission_.KeepsUp(*ticket.account_)) return false;
      if (line_.Fits(ticket.missing_bytes())) return true;
      lacks_memory_ = true;
      return Wait(ticket, ticket.missing_bytes());
    }
    const Account& account = *ticket.account_;
    const bool stream = account.is_stream_;
    // Once first in line it keeps its place, whatever those that pass it do to the queue.
    const bool judged = line_.IsFirst(&ticket) || !stream;
    if (!judged && !IsWithinItsShare(ticket)) return false;
    const size_t need_bytes = ticket.demand_.bytes + (stream ? LeftForSingles(ticket) : 0);
    const bool fits = line_.Fits(need_bytes) && (!has_first_ || MayPass(ticket));
    lacks_memory_ |= !fits && !admission_.ReadsSlowly(account);
    if (!fits && (has_first_ || account.tickets_ != 0)) return false;
    if (!judged && !HasItsTurn(ticket)) return false;
    return fits || Wait(ticket, need_bytes);
  }

  // Takes the first place if that is free. Always false.
  bool Wait(const Ticket& ticket, size_t need_bytes) {
    if (!std::exchange(has_first_, true)) line_.SetFirst(&ticket, need_bytes);
    return false;
  }

  bool IsWithinItsShare(const Ticket& ticket) {
    const Account& account = *ticket.account_;
    const size_t own_bytes = account.bytes_ + ticket.demand_.bytes;
    if (!admission_.KeepsUp(account)) return false;
    if (!admission_.ReadsSlowly(account)) {
      return own_bytes <= capacity_ / 4 || account.tickets_ <= admission_.settings_.lanes;
    }
    if (account.tickets_ != 0 && own_bytes > capacity_ / 16) return false;
    // Slow readers share a quarter, in the order in which they came.
    slow_wait_ |=
        totals_.slow_bytes != 0 && totals_.slow_bytes + ticket.demand_.bytes > capacity_ / 4;
    return !slow_wait_;
  }

  // Streams leave a quarter free, except to be sure of a quarter themselves or for a large image.
  size_t LeftForSingles(const Ticket& ticket) const {
    const size_t quarter = capacity_ / 4;
    const bool entitled = ticket.account_->tickets_ == 0 &&
                          (totals_.stream_bytes < quarter || ticket.demand_.bytes > quarter);
    return entitled ? 0 : quarter;
  }

  // More than a caller's first short image passes only what the server itself cannot hurry.
  bool MayPass(const Ticket& ticket) const {
    const size_t stuck_bytes = admission_.set_used_bytes_ + totals_.slow_bytes;
    const bool brief = ticket.account_->tickets_ == 0 && ticket.demand_.is_short;
    return line_.MayPass() && !admission_.ReadsSlowly(*ticket.account_) &&
           (brief || stuck_bytes + line_.first_bytes() > capacity_);
  }

  bool HasItsTurn(const Ticket& ticket) {
    const size_t unfinished = ticket.account_->unfinished_;
    size_t& hopeless_from = hopeless_from_.at(ticket.demand_.is_short ? 1 : 0);
    if (unfinished < hopeless_from &&
        admission_.TurnOf(true, unfinished, ticket.demand_.is_short).acceptable) {
      return true;
    }
    hopeless_from = std::min(hopeless_from, unfinished);
    streams_wait_ = true;
    return false;
  }

  Admission& admission_;
  MemoryLine& line_;
  const size_t capacity_ = admission_.work_bytes();
  Totals totals_ = admission_.Sum();
  bool has_first_ = false;
  bool lacks_memory_ = false;
  bool slow_wait_ = false;
  bool streams_wait_ = false;
  // A caller's wait grows with its own backlog. For long work, and for short.
  std::array<size_t, 2> hopeless_from_ = {SIZE_MAX, SIZE_MAX};
};

std::shared_ptr<Ticket> Admission::Admit(std::shared_ptr<Account> account, Demand demand,
                                         Wake wake) {
  std::shared_ptr<Ticket> ticket(new Ticket(*this, std::move(account), demand));
  {
    const WaitingRoom::Change change(room_);
    if (ticket->is_single() && !TurnOf(false, 0, demand.is_short).acceptable) return ticket;
    Enqueue(*ticket);
  }
  const auto lock = room_.Lock();
  if (ticket->state_ == kWaiting) ticket->wake_ = std::move(wake);
  return ticket;
}

// Single calls alternate with the streams in the line, so that neither kind can keep the other out.
void Admission::Enqueue(Ticket& ticket) {
  auto place = waiting_.end();
  if (ticket.admitted_) {
    place = waiting_.begin();
  } else if (ticket.is_single()) {
    place =
        std::find_if(waiting_.rbegin(), waiting_.rend(), std::mem_fn(&Ticket::is_single)).base();
    if (place != waiting_.end()) ++place;
  }
  waiting_.insert(place, &ticket);
  ticket.state_ = kWaiting;
}

void Admission::Close(Account& account) {
  const WaitingRoom::Change change(room_);
  account.closed_ = true;
}

std::shared_ptr<Ticket> Admission::TryReserveSet(size_t bytes) {
  std::shared_ptr<Ticket> ticket(new Ticket(*this, nullptr, {}));
  const auto lock = room_.Lock();
  ticket->admitted_ = true;
  ticket->state_ = kGranted;
  return SetsCanGrow(bytes) ? ticket : nullptr;
}

// Sets stay for as long as their callers like, so none may shut out work that is waiting.
bool Admission::SetsCanGrow(size_t bytes) const {
  const size_t total = set_used_bytes_ + bytes;
  return total <= set_bytes() && std::ranges::none_of(waiting_, [&](const Ticket* each) {
           return !each->is_set() && total + each->demand_.bytes > work_bytes();
         });
}

Admission::Usage Admission::usage() const {
  const auto lock = room_.Lock();
  const size_t small_waiters = std::ranges::count_if(waiting_, [&](const Ticket* each) {
    return each->is_single() && each->demand_.bytes <= work_bytes() / 16;
  });
  return {.reserved_bytes = line_.used_bytes(),
          .set_bytes = set_used_bytes_,
          .waiting_tickets = waiting_.size(),
          .expected_wait = TurnOf(false, 0, false).wait,
          .full = small_waiters >= kMostSmallWaiters || !TurnOf(false, 0, true).acceptable,
          .sets_shut_out_work = Clock::now() < shut_out_until_};
}

size_t Admission::RoomForStreams() const {
  const auto lock = room_.Lock();
  const size_t most = work_bytes() - work_bytes() / 4;
  return streams_wait_ ? 0 : most - std::min(most, line_.used_bytes());
}

Seconds Admission::RetryDelay() const {
  const auto lock = room_.Lock();
  // By then there is room, and the queue has not yet run dry.
  return std::clamp(TurnOf(false, 0, false).wait / 2, kLeastRetryDelay, kMostRetryDelay);
}

bool Admission::ReadsSlowly(const Account& account) const {
  return Clock::now() < account.slow_until_ ||
         (account.unsent_bytes_ != 0 &&
          Clock::now() - account.sending_since_ > settings_.slow_reading);
}

// Results are made no faster than their caller reads them.
bool Admission::KeepsUp(const Account& account) const {
  return account.unsent_bytes_ <= work_bytes() / 32;
}

Admission::Totals Admission::Sum() const {
  Totals totals;
  for (const Account* account : accounts_) {
    if (ReadsSlowly(*account)) {
      totals.slow_bytes += account->bytes_;
    } else if (account->is_stream_) {
      totals.stream_bytes += account->bytes_;
    }
  }
  return totals;
}

// Callers take turns, so a caller's next image waits for no more images of each other caller than
// it has itself, and one. Streams leave a quarter of the wait to single calls, and are sure of a
// quarter themselves.
Admission::Turn Admission::TurnOf(bool is_stream, size_t own_unfinished, bool is_short) const {
  Seconds wait{};
  Seconds wait_for_like = {};  // Streams for a stream, and single calls for a single call.
  size_t ahead = 0;
  size_t like_ahead = 0;
  for (const Account* account : accounts_) {
    if (account->unfinished_ == 0) continue;
    const size_t count = std::min(account->unfinished_, own_unfinished + 1);
    const Seconds backlog =
        is_short && own_unfinished == 0 ? account->backlog_for_short_ : account->backlog_;
    const Seconds part = backlog * count / account->unfinished_;
    wait += part;
    ahead += count;
    if (account->is_stream_ != is_stream) continue;
    wait_for_like += part;
    like_ahead += count;
  }
  const Seconds most = settings_.max_wait;
  const size_t most_unfinished =
      settings_.max_unfinished - (is_stream ? settings_.max_unfinished / 4 : 0);
  const bool in_time =
      is_stream ? wait <= 0.75 * most || wait_for_like <= most / 4 || like_ahead <= settings_.lanes
                : wait <= most || like_ahead == 0 || ahead <= settings_.lanes;
  return {wait, in_time && unfinished_ < most_unfinished};
}

bool Admission::Review(WaitingRoom::Wakes& wakes) {
  streams_wait_ = false;
  if (waiting_.empty()) return false;
  Round round(*this);
  for (auto next = waiting_.begin(); next != waiting_.end();) {
    const auto place = next++;
    Ticket& ticket = **place;
    ticket.state_ = round.Judge(ticket);
    if (ticket.state_ == kWaiting) {
      if (!line_.IsFirst(&ticket)) continue;
      streams_wait_ |= !ticket.is_single();
      waiting_.splice(waiting_.begin(), waiting_, place);
      continue;
    }
    waiting_.erase(place);
    if (line_.IsFirst(&ticket)) line_.SetFirst(nullptr);
    wakes.push_back(std::exchange(ticket.wake_, nullptr));
    if (ticket.state_ == kRefused) continue;
    Grant(ticket);
    if (next != waiting_.end()) round.Recount();
  }
  if (!round.has_first()) line_.SetFirst(nullptr);
  streams_wait_ |= round.streams_wait();
  if (round.lacks_memory()) EvictReader(wakes);
  return !waiting_.empty();
}

// A caller shows that it reads slowly only once it holds memory, so enough of them could hold it
// all. Those that have all but stopped may keep a quarter, or one of them what it has.
void Admission::EvictReader(WaitingRoom::Wakes& wakes) {
  const Clock::time_point stopped_before = pool::After(-settings_.stall_limit);
  size_t stopped_bytes = 0;
  Account* largest = nullptr;
  for (Account* account : accounts_) {
    const bool stopped =
        account->unsent_bytes_ != 0 && !account->must_give_way_ &&
        std::max(account->read_at_.load(), account->sending_since_) < stopped_before;
    if (!stopped) continue;
    stopped_bytes += account->bytes_;
    if (largest == nullptr || account->bytes_ > largest->bytes_) largest = account;
  }
  if (largest == nullptr || stopped_bytes <= std::max(work_bytes() / 4, largest->bytes_)) return;
  largest->must_give_way_ = true;
  wakes.push_back(largest->wake_);
}

void Admission::Grant(Ticket& ticket) {
  Resize(ticket, ticket.demand_.bytes);
  if (std::exchange(ticket.admitted_, true)) return;
  Account& account = *ticket.account_;
  accounts_.insert(&account);
  ++account.tickets_;
  ++account.unfinished_;
  ++unfinished_;
  account.backlog_ += ticket.demand_.time;
  account.backlog_for_short_ += TimeForShort(ticket.demand_);
}

Seconds Admission::TimeForShort(const Demand& demand) const {
  return demand.is_short ? demand.time
                         : std::min<Seconds>(demand.time, pool::kShortTask / settings_.lanes);
}

void Admission::Resize(Ticket& ticket, size_t bytes) {
  if (!ticket.is_set()) ticket.account_->bytes_ += bytes - ticket.holding_.bytes;
  line_.Resize(ticket.holding_, bytes);
}

// Takes admitted work out of the backlog.
void Admission::Settle(Ticket& ticket) {
  if (std::exchange(ticket.finished_, true)) return;
  Account& account = *ticket.account_;
  --account.unfinished_;
  --unfinished_;
  account.backlog_ -= ticket.demand_.time;
  account.backlog_for_short_ -= TimeForShort(ticket.demand_);
}

void Admission::Release(Ticket& ticket) {
  if (ticket.state_ == kWaiting) waiting_.remove(&ticket);
  if (line_.IsFirst(&ticket)) line_.SetFirst(nullptr);
  const size_t bytes = ticket.holding_.bytes;
  Resize(ticket, 0);
  if (ticket.is_set()) set_used_bytes_ -= ticket.demand_.bytes;
  if (ticket.is_set() || !ticket.admitted_) return;
  Account& account = *ticket.account_;
  if (ticket.finished_ && bytes != 0) {
    account.unsent_bytes_ -= bytes;
    const Clock::time_point now = Clock::now();
    const bool slow = now - std::exchange(account.sending_since_, now) > settings_.slow_reading;
    account.slow_until_ = slow ? pool::After(settings_.stall_limit) : now;
  }
  Settle(ticket);
  if (--account.tickets_ == 0) accounts_.erase(&account);
}

Ticket::Ticket(Admission& admission, std::shared_ptr<Account> account, Demand demand)
    : admission_(admission), account_(std::move(account)), demand_(demand) {}

Ticket::~Ticket() {
  const WaitingRoom::Change change(admission_.room_);
  admission_.Release(*this);
}

bool Ticket::is_single() const { return !is_set() && !account_->is_stream_; }

Ticket::State Ticket::state() const {
  const auto lock = admission_.room_.Lock();
  return state_;
}

bool Ticket::TryGrow(size_t bytes) {
  const auto lock = admission_.room_.Lock();
  if (bytes <= holding_.bytes) return true;
  if (finished_ || !admission_.line_.Fits(bytes - holding_.bytes) ||
      !admission_.KeepsUp(*account_)) {
    return false;
  }
  admission_.Resize(*this, demand_.bytes = bytes);
  return true;
}

bool Ticket::Grow(size_t kept_bytes, size_t bytes, Wake wake) {
  const WaitingRoom::Change change(admission_.room_);
  if (is_set()) {
    if (!admission_.SetsCanGrow(bytes - demand_.bytes)) return false;
    admission_.set_used_bytes_ += bytes - demand_.bytes;
  } else {
    // If each fits beside all that began to wait before it, they can finish in the reverse order.
    size_t stuck_bytes = 0;
    for (const Ticket* each : admission_.waiting_)
      stuck_bytes += each->is_set() ? 0 : each->holding_.bytes;
    if (stuck_bytes + bytes > admission_.work_bytes()) return false;
  }
  admission_.Resize(*this, std::min(kept_bytes, holding_.bytes));
  demand_.bytes = bytes;
  wake_ = std::move(wake);
  if (state_ != kWaiting) admission_.Enqueue(*this);
  return true;
}

void Ticket::KeepOnly(size_t result_bytes) {
  const WaitingRoom::Change change(admission_.room_);
  admission_.Resize(*this, result_bytes);
  admission_.Settle(*this);
  if (account_->unsent_bytes_ == 0) account_->sending_since_ = Clock::now();
  account_->unsent_bytes_ += result_bytes;
}

}  // namespace fovea::server
