#include "fovea/project/writer.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "fovea/project/files.h"

namespace fovea::project {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kGatheringTime = 50ms;

// A commit may make a new file or copy a large one. A killed run loses a twentieth of its work or
// five minutes, unless commits would then take more than a tenth of the time.
Clock::duration UntilNextCommit(Clock::duration elapsed, Clock::duration last_commit) {
  return std::max(std::clamp<Clock::duration>(elapsed / 20, 1s, 5min), 10 * last_commit);
}

}  // namespace

Writer::Writer(Project& project, const Rules& rules)
    : project_(project), rules_(rules), thread_([this] {
        try {
          WriteAll();
        } catch (...) {
          const std::lock_guard lock(mutex_);
          failure_ = std::current_exception();
          changed_.notify_all();
        }
      }) {}

void Writer::Add(MatchedPair pair) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return waiting_bytes_ < kMaxPendingBytes || failure_; });
  if (failure_) std::rethrow_exception(failure_);
  waiting_bytes_ += sizeof(pair) + pair.matches.size() * sizeof(Match);
  waiting_.push_back(std::move(pair));
  if (waiting_bytes_ >= kMaxPendingBytes) changed_.notify_all();
}

void Writer::Close() {
  Stop();
  if (failure_) std::rethrow_exception(failure_);
}

void Writer::WriteAll() {
  const Clock::time_point start = Clock::now();
  Clock::time_point next_commit = start + UntilNextCommit({}, {});
  for (bool more = true; more;) {
    std::vector<MatchedPair> pairs;
    more = Take(pairs);
    if (!pairs.empty()) project_.Add(std::move(pairs), rules_);
    const Clock::time_point before = Clock::now();
    if (more && before < next_commit) continue;
    project_.Commit();
    const Clock::time_point after = Clock::now();
    next_commit = after + UntilNextCommit(after - start, after - before);
  }
}

bool Writer::Take(std::vector<MatchedPair>& pairs) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, kGatheringTime,
                    [&] { return is_closing_ || waiting_bytes_ >= kMaxPendingBytes; });
  pairs.swap(waiting_);
  waiting_bytes_ = 0;
  changed_.notify_all();
  return !is_closing_;
}

void Writer::Stop() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    is_closing_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

}  // namespace fovea::project
