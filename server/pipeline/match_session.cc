#include "fovea/pipeline/match_session.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "fovea/match/matcher.h"

namespace fovea::server {
namespace {

// On a GPU and on a CPU alike, SIFT spends on a pixel about what these comparisons take.
constexpr uint64_t kComparisonsPerPixel = 100;
constexpr double kComparisonBytes = 128;

double Comparisons(const pool::Pair& pair) {
  return static_cast<double>(pair.query.size()) * static_cast<double>(pair.train.size()) *
         std::max(1.0, static_cast<double>(pair.query.format.bytes()) / kComparisonBytes);
}

void RequireRoom(std::string_view kind, size_t bytes, size_t most) {
  if (bytes <= most) return;
  throw Error(Reason::kLimitExceeded,
              fmt::format("the pair needs {1} MiB of {0} memory but at most {2} MiB can be had; "
                          "match fewer descriptors, or raise the server's --{0}-memory",
                          kind, (bytes >> 20) + 1, most >> 20));
}

}  // namespace

uint64_t MaxComparisons(const Limits& limits) {
  return std::min(limits.max_weighted_pixels, UINT64_MAX / kComparisonsPerPixel) *
         kComparisonsPerPixel;
}

MatchSession::MatchSession(Pipeline& pipeline, Clock::time_point deadline,
                           std::function<void()> wake)
    : pipeline_(pipeline),
      caller_(std::make_shared<pool::Caller>(deadline)),
      mailbox_(std::make_shared<Mailbox<PairOutcome>>(std::move(wake))),
      shelf_(pipeline.admission()) {}

MatchSession::~MatchSession() {
  mailbox_->Close();
  if (unanswered_ != 0) pipeline_.Cancel(*caller_);
}

bool MatchSession::WantsInput() const {
  if (uploading()) return true;
  // Or a caller that releases sets as fast as it sends them could fill the server with old ones.
  if (shelf_.overfull() && unanswered_ != 0) return false;
  return !waiting_ && unanswered_ < pipeline_.limits().max_images_in_flight;
}

void MatchSession::Add(std::string id, const std::string& query, const std::string& train,
                       const MatchOptions& options) {
  shelf_.Interrupt();
  try {
    waiting_.emplace(Admit(query, train, options)).outcome.id = id;
  } catch (const std::exception&) {
    waiting_.reset();
    return Refuse(std::move(id), pool::CurrentError());
  }
  ++unanswered_;
  Advance();
}

void MatchSession::Refuse(std::string id, const Error& error) {
  shelf_.Interrupt();
  ++unanswered_;
  mailbox_->Put({.id = std::move(id), .error = error});
}

MatchSession::Waiting MatchSession::Admit(const std::string& query_id, const std::string& train_id,
                                          const MatchOptions& options) {
  Validate(options);
  const std::pair sets{shelf_.Find(query_id), shelf_.Find(train_id)};
  const pool::Pair pair = {*sets.first, *sets.second, options};
  Validate(pair.query, pair.train);

  const double comparisons = Comparisons(pair);
  if (const uint64_t most = MaxComparisons(pipeline_.limits());
      comparisons > static_cast<double>(most)) {
    throw Error(Reason::kLimitExceeded,
                fmt::format("{} rows by {} make {:.0f} comparisons but the limit is {}; match "
                            "fewer descriptors, or raise the server's --max-weighted-pixels",
                            pair.query.size(), pair.train.size(), comparisons, most));
  }
  Admission& admission = pipeline_.admission();
  const MatchMemory memory = EstimateMemory(pair.query, pair.train);
  RequireRoom("host", memory.host_bytes, admission.work_bytes() - admission.set_bytes());
  RequireRoom("device", memory.device_bytes, pipeline_.device_limit_bytes());

  // With few rows on one side, moving the other's is most of the work.
  const double pixels =
      comparisons / kComparisonsPerPixel +
      static_cast<double>(pair.query.bytes.size() + pair.train.bytes.size()) / kComparisonBytes;
  const size_t lanes = std::max<size_t>(1, pipeline_.pool().healthy_lanes());
  const Cost cost = {memory.host_bytes, pipeline_.match_pace().Predict(pixels) / lanes};
  return {
      {.caller = caller_,
       .input_storage = std::make_shared<decltype(sets)>(sets),
       .pair = pair,
       .device_bytes = memory.device_bytes,
       .patience = PatienceFor(pixels)},
      pixels,
      {.ticket = admission.Admit(caller_->id(), cost, [mailbox = mailbox_] { mailbox->Wake(); }),
       .options = options}};
}

void MatchSession::Advance() {
  if (!waiting_ || !waiting_->outcome.ticket->granted()) return;
  const auto task = std::make_shared<Waiting>(*std::exchange(waiting_, std::nullopt));
  pipeline_.pool().Submit(
      std::move(task->job), [task, mailbox = mailbox_, &pace = pipeline_.match_pace(),
                             admitted = Clock::now()](pool::Completion completion) {
        PairOutcome& outcome = task->outcome;
        outcome.timings = {.queue = Clock::now() - admitted - completion.compute,
                           .compute = completion.compute};
        outcome.device = std::move(completion.device);
        if (auto* matches = std::get_if<std::vector<Match>>(&completion.result)) {
          pace.Observe(task->weighted_pixels, completion.compute);
          outcome.matches = std::move(*matches);
        } else {
          outcome.error = std::get<Error>(completion.result);
        }
        outcome.ticket->KeepOnly(outcome.matches.capacity() * sizeof(Match));
        mailbox->Put(std::move(outcome));
      });
}

std::optional<PairOutcome> MatchSession::Next() {
  std::optional<PairOutcome> outcome = mailbox_->Take();
  if (outcome) --unanswered_;
  return outcome;
}

}  // namespace fovea::server
