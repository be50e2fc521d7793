#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fovea/core/matches.h"
#include "fovea/pipeline/mailbox.h"
#include "fovea/pipeline/pipeline.h"
#include "fovea/pipeline/shelf.h"

namespace fovea::server {

// The answer to one pair: an error, or else matches and how they came about.
struct PairOutcome {
  std::unique_ptr<Ticket> ticket;  // Keep the outcome until its last byte has been sent.
  std::string id;
  std::optional<Error> error;
  std::vector<Match> matches;
  MatchOptions options;
  std::string device;
  Timings timings;
};

// The most comparisons of 128 bytes in a pair: about as much work as the largest image.
uint64_t MaxComparisons(const Limits& limits);

// One caller's matching: sets and pairs in, and exactly one outcome for each pair out. In all else
// it is like a Session that waits when the server is full.
class MatchSession {
 public:
  MatchSession(Pipeline& pipeline, Clock::time_point deadline, std::function<void()> wake);
  MatchSession(const MatchSession&) = delete;
  MatchSession& operator=(const MatchSession&) = delete;
  ~MatchSession();

  bool WantsInput() const;

  // The input. Give one message each time that WantsInput is true: to the shelf, or as a pair, or
  // as a pair that was found to be invalid.
  Shelf& shelf() { return shelf_; }
  void Add(std::string id, const std::string& query, const std::string& train,
           const MatchOptions& options);
  void Refuse(std::string id, const Error& error);
  void Interrupt(std::string_view cause, Reason reason) { shelf_.Interrupt(cause, reason); }

  // Starts the waiting pair if its turn has come.
  void Advance();

  std::optional<PairOutcome> Next();

  bool uploading() const { return shelf_.uploading(); }
  // Next has returned an outcome for every pair.
  bool idle() const { return unanswered_ == 0 && !uploading(); }

 private:
  struct Waiting {
    pool::Job job;
    double weighted_pixels = 0;
    PairOutcome outcome;
  };

  Waiting Admit(const std::string& query_id, const std::string& train_id,
                const MatchOptions& options);

  Pipeline& pipeline_;
  std::shared_ptr<pool::Caller> caller_;
  std::shared_ptr<Mailbox<PairOutcome>> mailbox_;
  Shelf shelf_;
  std::optional<Waiting> waiting_;
  size_t unanswered_ = 0;
};

}  // namespace fovea::server
