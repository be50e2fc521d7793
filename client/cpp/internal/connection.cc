#include "fovea/client/internal/connection.h"

#include <algorithm>
#include <iterator>
#include <random>
#include <utility>

namespace fovea::client::internal {
namespace {

constexpr auto kLookupInterval = std::chrono::seconds(5);

}  // namespace

Connection::Connection(const std::string& addresses, Settings settings)
    : addresses_(SplitAddresses(addresses)),
      settings_(std::move(settings)),
      credentials_(ReadCredentials(settings_)),
      turn_(std::random_device()()) {}  // Or clients that make one call would all pick one server.

Call Connection::StartCall() const {
  if (!settings_.timeout) return {};
  constexpr milliseconds kLongest = std::chrono::years(10);  // More would overflow the clock.
  return {.deadline = Clock::now() + std::min(*settings_.timeout, kLongest)};
}

std::vector<std::shared_ptr<Peer>> Connection::Peers() {
  std::vector<std::shared_ptr<Peer>> peers;
  std::vector<std::shared_ptr<Peer>> doubtful;
  LookUpIfDue();
  const std::lock_guard lock(mutex_);
  for (const auto& [endpoint, peer] : peers_) {
    (peer->WasLatelyUnavailable() ? doubtful : peers).push_back(peer);
  }
  if (!peers.empty())
    std::rotate(peers.begin(), peers.begin() + turn_++ % peers.size(), peers.end());
  peers.insert(peers.end(), doubtful.begin(), doubtful.end());
  return peers;
}

void Connection::LookUpIfDue() {
  std::unique_lock lock(mutex_);
  if (!peers_.empty() && Clock::now() < next_lookup_) return;
  next_lookup_ = Clock::now() + kLookupInterval;
  lock.unlock();  // A name server may be slow, and other threads can use the last answer meanwhile.
  std::vector<Endpoint> endpoints;
  for (const std::string& address : addresses_) {
    std::ranges::move(Resolve(address), std::back_inserter(endpoints));
  }

  lock.lock();
  std::map<Endpoint, std::shared_ptr<Peer>> found;
  for (const Endpoint& endpoint : endpoints) {
    const auto known = peers_.find(endpoint);
    found[endpoint] = known != peers_.end()
                          ? known->second
                          : std::make_shared<Peer>(endpoint, settings_, credentials_);
  }
  peers_ = std::move(found);
  next_lookup_ = Clock::now() + kLookupInterval;
}

}  // namespace fovea::client::internal
