#include "fovea/pipeline/session.h"

#include <algorithm>
#include <utility>

namespace fovea::server {
namespace {

constexpr size_t kFirstMessageBytes = size_t{4} << 20;  // A guess, until a stream has sent some.

}  // namespace

Session::Session(Stages& stages, Kind kind, Clock::time_point deadline, std::function<void()> wake)
    : origin_{stages, std::make_shared<pool::Caller>(deadline),
              std::make_shared<Mailbox>(std::move(wake)), kind == Kind::kStream},
      account_(std::make_shared<Account>(origin_.is_stream, Waker())),
      intake_(stages.intake, Waker()),
      usual_message_bytes_(std::min(kFirstMessageBytes, stages.intake.capacity_bytes() / 8)) {}

Session::~Session() {
  origin_.mailbox->Close();
  if (unanswered_ == 0) return;
  origin_.caller->Cancel();
  origin_.stages.admission.Close(*account_);
  origin_.stages.decoders.Withdraw(*origin_.caller);
  origin_.stages.pool.Withdraw(*origin_.caller);
}

WaitingRoom::Wake Session::Waker() const {
  return [mailbox = origin_.mailbox] { mailbox->Wake(); };
}

bool Session::WantsInput() {
  const Arrivals input = arrivals();
  const bool room = !waiting_ && unanswered_ < most_unanswered();
  return !input.paused && (room || uploading()) &&
         intake_.MayRead(usual_message_bytes_, input.missing_bytes);
}

void Session::NoteMessage(size_t bytes) {
  arrived_ = true;
  usual_message_bytes_ = std::max(bytes, usual_message_bytes_ / 2);
}

void Session::Admit(const std::string& id, const std::function<std::shared_ptr<Job>()>& make) {
  try {
    std::shared_ptr<Job> job = make();
    ticket_ = origin_.stages.admission.Admit(account_, job->demand(), Waker());
    waiting_ = std::move(job);
  } catch (const std::exception&) {
    return Fail(id, pool::CurrentError());
  }
  ++unanswered_;
  if (ticket_->state() == Ticket::State::kWaiting) {
    held_bytes_ = waiting_->request_bytes();
    if (!intake_.TryHoldRequest(held_bytes_, !origin_.is_stream)) ticket_.reset();
  }
  Advance();
}

void Session::Advance() {
  if (intake_.MustGiveWay()) {
    Interrupt("others needed the memory of an upload that had all but stopped",
              Reason::kOverloaded);
  }
  const Ticket::State state = ticket_ ? ticket_->state() : Ticket::State::kRefused;
  if (waiting_ && state == Ticket::State::kGranted) {
    std::exchange(waiting_, nullptr)->Start(std::move(ticket_));
  } else if (waiting_ && state == Ticket::State::kRefused) {
    ticket_.reset();
    Answer(std::exchange(waiting_, nullptr)->id(), Overloaded());
  }
  const size_t bytes = arrivals().held_bytes + (waiting_ ? waiting_->request_bytes() : 0);
  if (std::exchange(held_bytes_, bytes) != bytes || arrived_) {
    intake_.ReserveUpload(bytes, std::exchange(arrived_, false));
  }
}

void Session::Fail(std::string id, const Error& error) {
  ++unanswered_;
  Answer(std::move(id), error);
}

void Session::Answer(std::string id, const Error& error) const {
  origin_.mailbox->Put({.id = std::move(id), .error = error});
}

std::optional<Outcome> Session::Next() {
  std::optional<Outcome> outcome = origin_.mailbox->Take();
  if (outcome) --unanswered_;
  return outcome;
}

}  // namespace fovea::server
