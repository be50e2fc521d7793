#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "fovea/client/internal/peer.h"

namespace fovea::client::internal {

// The servers that a client's addresses stand for. Any thread may call it.
class Connection {
 public:
  Connection(const std::string& addresses, Settings settings);

  const Settings& settings() const { return settings_; }
  // Starts the clock of the timeout.
  Call StartCall() const;

  // At least one, in the order in which to try them: each in turn comes first, and those that were
  // lately unavailable come last. Names are looked up again every few seconds.
  std::vector<std::shared_ptr<Peer>> Peers();

 private:
  void LookUpIfDue();

  const std::vector<std::string> addresses_;
  const Settings settings_;
  const Credentials credentials_;

  std::mutex mutex_;
  Clock::time_point next_lookup_;
  std::map<Endpoint, std::shared_ptr<Peer>> peers_;
  size_t turn_;
};

}  // namespace fovea::client::internal
