// A batch is threads around a BatchTracker: one loads requests, StreamWorkers take them to the
// servers, and one keeps workers for whatever servers the client's addresses stand for.
#include "fovea/client/batch.h"

#include <algorithm>
#include <exception>
#include <map>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "fovea/client/internal/batch_tracker.h"
#include "fovea/client/internal/connection.h"
#include "fovea/client/internal/stream_worker.h"
#include "fovea/client/internal/wire.h"

namespace fovea::client {

using internal::BatchTracker;
using internal::Call;
using internal::Connection;
using internal::Peer;
using internal::StreamWorker;

namespace {

// An address may be a load balancer's, which can only spread a batch that has several streams. More
// would take more turns at a lone server, from its other callers.
constexpr size_t kStreamsToShare = 4;
constexpr auto kRosterInterval = std::chrono::seconds(1);

size_t StreamsFor(const Peer& peer, size_t peers) {
  return peer.address().starts_with("unix:") ? 1 : std::max<size_t>(1, kStreamsToShare / peers);
}

}  // namespace

class Batch::Impl {
 public:
  Impl(std::shared_ptr<Connection> connection, RequestSource source, const BatchLimits& limits,
       const Call& call)
      : connection_(std::move(connection)),
        source_(std::move(source)),
        tracker_(limits, connection_->settings().retry),
        call_{call.deadline, tracker_.stopped()},
        loader_([this] { tracker_.FailIfThrows([this] { Load(); }); }),
        keeper_([this] { tracker_.FailIfThrows([this] { KeepWorkers(); }); }) {}

  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  ~Impl() {
    tracker_.Cancel();
    keeper_.join();
    Workers last;  // They end outside the lock, which they may be waiting for.
    const std::lock_guard lock(mutex_);
    last.swap(workers_);
  }

  BatchTracker& tracker() { return tracker_; }

 private:
  // By server, and by number among that server's.
  using Workers = std::map<std::pair<std::shared_ptr<Peer>, size_t>, StreamWorker>;

  void Load() {
    for (size_t index = 0; tracker_.WaitForRoom(); ++index) {
      try {
        std::optional<Request> request = source_(index);
        if (!request) break;
        tracker_.Add(index, internal::ToBatchMessage(index, *std::move(request)));
      } catch (const Error& error) {
        tracker_.AddFailed(index, error);
      } catch (const std::exception& error) {
        tracker_.AddFailed(index, Error(Reason::kInvalidRequest, error.what()));
      }
    }
    tracker_.Close();
  }

  void KeepWorkers() {
    while (!tracker_.IsOver()) {
      Assign(connection_->Peers());
      internal::Sleep(kRosterInterval, call_.cancelled);
    }
  }

  void Assign(const std::vector<std::shared_ptr<Peer>>& peers) {
    const std::lock_guard lock(mutex_);
    std::erase_if(workers_, [](const auto& entry) { return entry.second.has_ended(); });
    size_t streams = 0;
    for (const std::shared_ptr<Peer>& peer : peers) streams += StreamsFor(*peer, peers.size());
    tracker_.ShareAmong(streams);
    for (const std::shared_ptr<Peer>& peer : peers) {
      const size_t count = StreamsFor(*peer, peers.size());
      for (size_t i = 0; i < count; ++i) {
        const StreamWorker::Role role = {{next_id_++, peer.get()}, i == 0, count > 1};
        const bool is_reported = i == 0 && peers.size() > 1;
        workers_.try_emplace({peer, i}, peer, role, tracker_, call_,
                             [=, this](const Error& cause, bool is_news) {
                               OnGaveUp(cause, is_reported && is_news);
                             });
      }
    }
    for (auto& [key, worker] : workers_) {
      worker.set_listed(std::ranges::find(peers, key.first) != peers.end());
    }
  }

  // The batch goes on while any worker has not given up.
  void OnGaveUp(const Error& cause, bool is_reported) {
    {
      const std::lock_guard lock(mutex_);
      if (std::ranges::all_of(workers_, [](const auto& entry) {
            return entry.second.has_given_up() || entry.second.has_ended();
          })) {
        throw Error(cause);
      }
    }
    const RetrySettings& retry = connection_->settings().retry;
    if (is_reported && retry.on_retry) retry.on_retry(cause, retry.max_delay);
  }

  std::shared_ptr<Connection> connection_;
  RequestSource source_;
  BatchTracker tracker_;
  Call call_;
  std::mutex mutex_;
  Workers workers_;
  size_t next_id_ = 0;
  std::jthread loader_;
  std::jthread keeper_;
};

Batch::Batch(std::shared_ptr<Connection> connection, RequestSource source,
             const BatchLimits& limits, const Call& call)
    : impl_(std::make_unique<Impl>(std::move(connection), std::move(source), limits, call)) {}

Batch::Batch(Batch&&) noexcept = default;
Batch& Batch::operator=(Batch&&) noexcept = default;
Batch::~Batch() = default;

std::optional<Outcome> Batch::Next() { return impl_->tracker().Next(); }

void Batch::Cancel() { impl_->tracker().Cancel(); }

}  // namespace fovea::client
