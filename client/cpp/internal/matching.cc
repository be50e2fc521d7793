#include "fovea/client/internal/matching.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#include "fovea/client/internal/pair_stream.h"

namespace fovea::client::internal {
namespace {

constexpr auto kRosterInterval = std::chrono::seconds(5);
constexpr int kMostHalvings = 6;

// Opens one stream after another to a server, until the call is stopped or it gives up.
class Worker {
 public:
  Worker(std::shared_ptr<Peer> peer, MatchWork& work, const Call& call)
      : peer_(std::move(peer)), work_(work), call_(call) {}

  // Does nothing while it runs. After giving up, it makes one attempt.
  void Start() {
    if (is_running_.exchange(true)) return;
    thread_ = std::jthread([this] {
      try {
        Run();
      } catch (...) {
        work_.tracker.Fail(std::current_exception());
      }
      is_running_ = false;
    });
  }

  // Why it gave up, until the server answers again.
  std::optional<Error> last_word() const {
    const std::lock_guard lock(mutex_);
    return last_word_;
  }

 private:
  void set_last_word(std::optional<Error> last_word) {
    const std::lock_guard lock(mutex_);
    last_word_ = std::move(last_word);
  }

  // What on_retry throws ends the whole call, and not just this server's part.
  RetrySettings ReportingRetries() {
    RetrySettings settings = peer_->settings().retry;
    if (!settings.on_retry) return settings;
    settings.on_retry = [this, report = settings.on_retry](const Error& cause, milliseconds delay) {
      try {
        report(cause, delay);
      } catch (...) {
        work_.tracker.Fail(std::current_exception());
        work_.tracker.Stop();
      }
    };
    return settings;
  }

  void Run() {
    Retrier retrier(ReportingRetries(), call_);
    while (work_.tracker.WaitForWork()) {
      try {
        RunStream(retrier);
      } catch (const TransientError& error) {
        work_.tracker.NoteSetback();
        if (error.is_overload()) {
          halvings_ = std::min(halvings_ + 1, kMostHalvings);
          set_last_word(std::nullopt);
        }
        if (last_word()) return;
        try {
          retrier.WaitOrGiveUp(error);
        } catch (const Error& last_word) {
          return GiveUp(last_word);
        }
      } catch (const Error& error) {
        // Another server would say the same, unless this one is missing or too old.
        if (error.reason() != Reason::kUnavailable && error.reason() != Reason::kNotBuilt) throw;
        return GiveUp(error);
      }
    }
  }

  void GiveUp(const Error& last_word) {
    set_last_word(last_word);
    work_.tracker.NoteSetback();
  }

  void RunStream(Retrier& retrier) {
    // A suspect goes only to a server that has just answered.
    const v1::Limits limits = work_.tracker.has_had_setback()
                                  ? peer_->GetCapabilities(call_).limits()
                                  : peer_->Limits(call_);
    // A released set stays until its pairs are done. Without room for that, uploads would wait.
    const uint64_t room_bytes = limits.max_held_set_bytes() / 8 * 7 >> halvings_;
    const std::unique_ptr<MatchStream> stream = peer_->OpenMatch(call_);
    PairStream(work_, *stream, limits, room_bytes, [&] {
      retrier.Reset();
      set_last_word(std::nullopt);
    }).Run();
  }

  const std::shared_ptr<Peer> peer_;
  MatchWork& work_;
  const Call& call_;
  int halvings_ = 0;  // Of how much is held on the server: one for each time that it was full.
  std::atomic<bool> is_running_ = false;
  mutable std::mutex mutex_;
  std::optional<Error> last_word_;
  std::jthread thread_;
};

class Matching {
 public:
  Matching(Connection& connection, const SetSource& sets, const PairOptions& options)
      : connection_(connection),
        work_{options, connection.settings().retry.max_retries, {sets, options.verify.has_value()}},
        call_{connection.StartCall().deadline, work_.tracker.stopped()} {}
  Matching(const Matching&) = delete;
  Matching& operator=(const Matching&) = delete;
  ~Matching() { work_.tracker.Stop(); }

  void Run(const PairSource& pairs, const MatchSink& sink) {
    PairTracker& tracker = work_.tracker;
    Clock::time_point next_roster;
    while (true) {
      PairTracker::News news = tracker.WaitForNews(next_roster);
      for (MatchOutcome& outcome : news.outcomes) sink(std::move(outcome));
      if (news.is_done) return;
      if (news.failure) std::rethrow_exception(news.failure);
      if (news.wants_part) {
        const std::optional<std::vector<SetPair>> part = pairs();
        part ? tracker.Add(*part) : tracker.Close();
      }
      const bool is_due = Clock::now() >= next_roster;
      if (is_due) {
        peers_ = connection_.Peers();
        next_roster = Clock::now() + kRosterInterval;
      }
      StartWorkers(is_due);
      if (news.has_setback) RequireServer();
    }
  }

 private:
  struct Server {
    std::unique_ptr<Worker> worker;
    bool was_reported = false;
  };

  // A few pairs go to the server whose turn it is, unless that fails.
  void StartWorkers(bool also_those_that_gave_up) {
    const bool needs_all =
        work_.tracker.added() >= PairTracker::kFewestToShare || work_.tracker.has_had_setback();
    if (!needs_all && !servers_.empty()) return;
    for (const std::shared_ptr<Peer>& peer :
         std::span(peers_).first(needs_all ? peers_.size() : 1)) {
      std::unique_ptr<Worker>& worker = servers_[peer].worker;
      if (worker && !also_those_that_gave_up) continue;
      if (!worker) worker = std::make_unique<Worker>(peer, work_, call_);
      worker->Start();
    }
  }

  // The call goes on while any worker has not given up.
  void RequireServer() {
    std::vector<Error> news;
    std::optional<Error> last_word;
    bool all_gave_up = true;
    for (auto& [peer, server] : servers_) {
      last_word = server.worker->last_word();
      if (!std::exchange(server.was_reported, last_word.has_value()) && last_word) {
        news.push_back(*last_word);
      }
      all_gave_up = all_gave_up && last_word;
    }
    if (all_gave_up && last_word) throw Error(news.empty() ? *last_word : news.back());
    if (const auto& report = connection_.settings().retry.on_retry) {
      for (const Error& cause : news) report(cause, kRosterInterval);
    }
  }

  Connection& connection_;
  MatchWork work_;
  Call call_;
  std::vector<std::shared_ptr<Peer>> peers_;
  std::map<std::shared_ptr<Peer>, Server> servers_;
};

}  // namespace

void MatchCollection(Connection& connection, const SetSource& sets, const PairSource& pairs,
                     const MatchSink& sink, const PairOptions& options) {
  Matching(connection, sets, options).Run(pairs, sink);
}

}  // namespace fovea::client::internal
