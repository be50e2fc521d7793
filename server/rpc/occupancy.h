#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "fovea/core/error.h"
#include "fovea/rpc/connection.h"
#include "fovea/rpc/settings.h"
#include "fovea/telemetry/metrics.h"

namespace fovea::server {

// Keeps calls and connections within their limits. At a limit, the one that has been idle longest
// gives way to the newcomer. Any thread may call it.
class Occupancy {
  struct Peer;

 public:
  // A call's place. Only the call's own thread may use it.
  class Slot {
   public:
    // Throws Error(kOverloaded) if there is no room. `wake` runs on any thread when the call must
    // give way, but never after Release.
    Slot(Occupancy& occupancy, const std::string& peer, std::function<void()> wake);
    Slot(const Slot&) = delete;
    Slot& operator=(const Slot&) = delete;
    ~Slot();

    // Frees the place. The connection stays open for the call's status until the slot is destroyed.
    void Release();
    void SetIdle(bool idle);
    // The error that the call must end with, if it has had to give way.
    std::optional<Error> eviction() const { return evicted_ ? eviction_ : std::nullopt; }
    Connection& connection() const;

   private:
    friend Occupancy;

    Occupancy& occupancy_;
    std::function<void()> wake_;
    std::shared_ptr<Peer> peer_;
    std::atomic<Clock::time_point> idle_since_ = Clock::time_point::max();
    std::optional<Error> eviction_;  // Written once, before `evicted_`.
    std::atomic<bool> evicted_ = false;
  };

  // CloseSilent closes a connection that has shown no sign of life in this many of its calls.
  static constexpr int kSilentChecks = 8;

  Occupancy(const RpcSettings& settings, Metrics& metrics);

  // Takes a new connection, or returns false if it must be closed. `peer` is gRPC's name for it, or
  // empty if its calls cannot be told from those of others.
  bool Admit(int fd, const std::string& peer);

  void CloseSilent();

  // Tells each peer that nothing more will come, once it has received what was sent or a second
  // has passed.
  void HangUp();

 private:
  // A spare connection is over the limit. It is kept so that its calls can be told why they fail.
  enum class Standing { kAdmitted, kSpare, kClosing };

  std::shared_ptr<Peer> Find(const std::string& name) const;
  void ForgetClosed();
  size_t Count(Standing standing) const;
  bool MakeRoomForConnection(Standing standing);
  bool MakeRoomForCall();
  void Evict(Slot& slot, const Error& error);
  void Remove(Slot& slot);

  const RpcSettings& settings_;
  Metrics& metrics_;
  std::mutex mutex_;
  std::list<std::shared_ptr<Peer>> peers_;
  std::unordered_map<std::string, std::shared_ptr<Peer>> named_peers_;
  std::unordered_set<Slot*> slots_;
};

}  // namespace fovea::server
