#include "fovea/rpc/occupancy.h"

#include <fmt/core.h>

#include <algorithm>
#include <thread>
#include <utility>
#include <vector>

namespace fovea::server {
namespace {

constexpr auto kLeastIdle = std::chrono::seconds(1);
constexpr size_t kSpareConnections = 64;
constexpr uint64_t kControlBytes = 1024;  // More than a queue of pings and settings.

// The candidate that has been idle longest and `may_go`, or null. `may_go` costs system calls.
template <typename T, typename Predicate>
T* LongestIdle(std::vector<std::pair<Clock::time_point, T*>> candidates, Predicate may_go) {
  const Clock::time_point latest = Clock::now() - kLeastIdle;
  std::erase_if(candidates, [&](const auto& each) { return each.first > latest; });
  std::ranges::sort(candidates);
  const auto found =
      std::ranges::find_if(candidates, [&](const auto& each) { return may_go(*each.second); });
  return found == candidates.end() ? nullptr : found->second;
}

std::string Limit(uint32_t most, std::string_view things) {
  return fmt::format("the server has its limit of {0} {1} open (--max-{1})", most, things);
}

Error Full(const std::string& limit) {
  return {Reason::kOverloaded, fmt::format("{}, and none is idle; retry after the delay", limit)};
}

Error GaveWay(const std::string& limit) {
  return {Reason::kOverloaded,
          fmt::format("{}, and this idle one gave way; call again when there is work", limit)};
}

}  // namespace

struct Occupancy::Peer {
  Connection connection;
  bool named = false;
  Standing standing = Standing::kAdmitted;
  Clock::time_point last_used = Clock::now();
  int silent_checks = 0;
  std::unordered_set<Slot*> slots;

  explicit Peer(int fd) : connection(fd) {}

  // Health and reflection calls have no slot. They need no token, so they must not hold a place.
  Clock::time_point IdleSince() const {
    Clock::time_point since = last_used;
    for (const Slot* slot : slots) since = std::max(since, slot->idle_since_.load());
    return since;
  }
};

Occupancy::Slot::Slot(Occupancy& occupancy, const std::string& peer, std::function<void()> wake)
    : occupancy_(occupancy), wake_(std::move(wake)) {
  const std::lock_guard lock(occupancy.mutex_);
  peer_ = occupancy.Find(peer);
  if (peer_->standing == Standing::kSpare && occupancy.MakeRoomForConnection(Standing::kAdmitted)) {
    peer_->standing = Standing::kAdmitted;
  }
  if (peer_->standing != Standing::kAdmitted) {
    const std::string limit = Limit(occupancy.settings_.max_connections, "connections");
    throw peer_->standing == Standing::kSpare ? Full(limit) : GaveWay(limit);
  }
  peer_->last_used = Clock::now();
  if (!occupancy.MakeRoomForCall()) throw Full(Limit(occupancy.settings_.max_calls, "calls"));
  occupancy.slots_.insert(this);
  peer_->slots.insert(this);
  connection().CallStarted();
}

Occupancy::Slot::~Slot() {
  Release();
  connection().CallEnded();
}

void Occupancy::Slot::Release() {
  const std::lock_guard lock(occupancy_.mutex_);
  if (!evicted_) peer_->last_used = Clock::now();
  occupancy_.Remove(*this);
}

void Occupancy::Slot::SetIdle(bool idle) {
  idle_since_ = idle ? std::min(idle_since_.load(), Clock::now()) : Clock::time_point::max();
}

Connection& Occupancy::Slot::connection() const { return peer_->connection; }

Occupancy::Occupancy(const RpcSettings& settings, Metrics& metrics)
    : settings_(settings), metrics_(metrics) {}

bool Occupancy::Admit(int fd, const std::string& peer) {
  const std::lock_guard lock(mutex_);
  const auto newcomer = std::make_shared<Peer>(fd);
  newcomer->named = !peer.empty();
  if (!MakeRoomForConnection(Standing::kAdmitted)) {
    metrics_.ConnectionRefused();
    if (!newcomer->named || !MakeRoomForConnection(Standing::kSpare)) return false;
    newcomer->standing = Standing::kSpare;
  }
  peers_.push_back(newcomer);
  if (newcomer->named) named_peers_[peer] = newcomer;
  return true;
}

void Occupancy::CloseSilent() {
  const std::lock_guard lock(mutex_);
  ForgetClosed();
  for (const auto& peer : peers_) {
    peer->silent_checks = peer->connection.Responded() ? 0 : peer->silent_checks + 1;
    if (peer->silent_checks >= kSilentChecks) peer->connection.socket().Shutdown();
  }
}

void Occupancy::HangUp() {
  std::unique_lock lock(mutex_);
  const std::list<std::shared_ptr<Peer>> peers = peers_;
  lock.unlock();
  const Clock::time_point end = pool::After(Seconds(1));
  for (const auto& peer : peers) {
    const BorrowedSocket& socket = peer->connection.socket();
    while (socket.queued_bytes() != 0 && Clock::now() < end) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    socket.Shutdown();
  }
}

// A call whose connection is unnamed or already closed gets a peer of its own, without a socket.
std::shared_ptr<Occupancy::Peer> Occupancy::Find(const std::string& name) const {
  const auto found = named_peers_.find(name);
  return found != named_peers_.end() ? found->second : std::make_shared<Peer>(-1);
}

void Occupancy::ForgetClosed() {
  const auto closed = [](const auto& peer) { return !peer->connection.socket().open(); };
  if (peers_.remove_if(closed) == 0) return;
  std::erase_if(named_peers_, [&](const auto& each) { return closed(each.second); });
}

size_t Occupancy::Count(Standing standing) const {
  return std::ranges::count(peers_, standing, &Peer::standing);
}

bool Occupancy::MakeRoomForConnection(Standing standing) {
  const size_t most = standing == Standing::kSpare ? kSpareConnections : settings_.max_connections;
  if (peers_.size() < most) return true;
  ForgetClosed();
  if (Count(standing) < most) return true;

  std::vector<std::pair<Clock::time_point, Peer*>> candidates;
  for (const auto& peer : peers_) {
    if (!peer->named || peer->standing != standing) continue;
    candidates.emplace_back(peer->IdleSince(), peer.get());
  }
  Peer* const idlest = LongestIdle(std::move(candidates), [](const Peer& peer) {
    const Traffic traffic = peer.connection.traffic();
    const bool delivering =
        traffic.tcp.delivered_bytes != 0 && traffic.queued_bytes > kControlBytes;
    return !delivering && !peer.connection.Receiving(kLeastIdle);
  });
  if (idlest == nullptr) return false;
  while (!idlest->slots.empty()) {
    Evict(**idlest->slots.begin(), GaveWay(Limit(settings_.max_connections, "connections")));
  }
  idlest->standing = Standing::kClosing;
  idlest->connection.CloseAfterCalls();
  if (standing == Standing::kAdmitted) metrics_.ConnectionEvicted();
  return true;
}

bool Occupancy::MakeRoomForCall() {
  if (slots_.size() < settings_.max_calls) return true;
  std::vector<std::pair<Clock::time_point, Slot*>> candidates;
  candidates.reserve(slots_.size());
  for (Slot* slot : slots_) candidates.emplace_back(slot->idle_since_, slot);
  Slot* const idlest = LongestIdle(std::move(candidates), [](const Slot& slot) {
    return !slot.connection().Receiving(kLeastIdle);
  });
  if (idlest != nullptr) Evict(*idlest, GaveWay(Limit(settings_.max_calls, "calls")));
  return idlest != nullptr;
}

void Occupancy::Evict(Slot& slot, const Error& error) {
  Remove(slot);
  slot.eviction_ = error;
  slot.evicted_ = true;
  slot.wake_();
  metrics_.CallEvicted();
}

void Occupancy::Remove(Slot& slot) {
  slots_.erase(&slot);
  slot.peer_->slots.erase(&slot);
}

}  // namespace fovea::server
