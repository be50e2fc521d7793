#include "fovea/pipeline/session.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace fovea::server {

Session::Session(Pipeline& pipeline, WhenFull when_full, Clock::time_point deadline,
                 std::function<void()> wake)
    : pipeline_(pipeline),
      when_full_(when_full),
      caller_(std::make_shared<pool::Caller>(deadline)),
      mailbox_(std::make_shared<Mailbox<Outcome>>(std::move(wake))),
      assembler_([this](Request request) { Admit(std::move(request)); },
                 [this](std::string id, const Error& error) {
                   ++unanswered_;
                   Fail(std::move(id), error);
                 }) {}

Session::~Session() {
  mailbox_->Close();
  if (unanswered_ != 0) pipeline_.Cancel(*caller_);
}

bool Session::WantsInput() const {
  if (uploading()) return intake_->granted();
  return !waiting_ && unanswered_ < pipeline_.limits().max_images_in_flight;
}

void Session::Begin(Request request, UploadSize size) {
  const size_t most = pipeline_.admission().intake_bytes();
  const size_t bytes = request.bytes() + size.image_bytes + size.mask_bytes;
  try {
    CheckUpload(request, size, pipeline_.limits());
    if (std::max({size.image_bytes, size.mask_bytes, bytes}) > most) {  // The sum may have wrapped.
      throw Error(Reason::kLimitExceeded,
                  fmt::format("an upload may take a quarter of the memory budget, which is {} "
                              "bytes; send a smaller one, or raise the server's --host-memory",
                              most));
    }
  } catch (const Error& error) {
    return Refuse(request.id, error);
  }
  assembler_.Begin(std::move(request), size);
  if (uploading()) {
    intake_ = pipeline_.admission().Hold(bytes, [mailbox = mailbox_] { mailbox->Wake(); });
  }
}

void Session::Admit(Request request) {
  ++unanswered_;
  Admission& admission = pipeline_.admission();
  try {
    const Plan plan = MakePlan(request, pipeline_.limits(), pipeline_.device_limit_bytes());
    std::unique_ptr<Ticket> ticket = admission.Admit(caller_->id(), pipeline_.CostOf(plan),
                                                     [mailbox = mailbox_] { mailbox->Wake(); });
    if (!ticket->granted()) {
      if (when_full_ == WhenFull::kWait && !intake_) intake_ = admission.TryHold(request.bytes());
      if (!intake_) return Fail(std::move(request.id), Overloaded());
    }
    waiting_ = Waiting{std::move(request), plan, std::move(ticket)};
  } catch (const std::exception&) {
    return Fail(std::move(request.id), pool::CurrentError());
  }
  Advance();
}

void Session::Advance() {
  if (!waiting_ || !waiting_->ticket->granted()) return;
  pipeline_.Start(caller_, std::move(waiting_->request), waiting_->plan,
                  std::move(waiting_->ticket),
                  [mailbox = mailbox_](Outcome outcome) { mailbox->Put(std::move(outcome)); });
  waiting_.reset();
  intake_.reset();
}

void Session::Fail(std::string id, const Error& error) {
  intake_.reset();
  mailbox_->Put({.id = std::move(id), .error = error});
}

std::optional<Outcome> Session::Next() {
  std::optional<Outcome> outcome = mailbox_->Take();
  if (outcome) --unanswered_;
  return outcome;
}

Error Overloaded() {
  return {Reason::kOverloaded, "the server is full; retry after the delay, or add servers"};
}

}  // namespace fovea::server
