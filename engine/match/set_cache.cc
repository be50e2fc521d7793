#include "fovea/match/set_cache.h"

#include <fmt/core.h>

#include <algorithm>

#include "fovea/core/error.h"

namespace fovea {

bool SetCache::Holds(const SharedSet& set) const {
  const auto found = places_.find(set.get());
  return found != places_.end() && !found->second.set.expired();
}

std::vector<SharedSet> SetCache::Place(std::span<const SharedSet> sets,
                                       const std::function<size_t(const Descriptors&)>& bytes_of,
                                       size_t most_bytes) {
  std::vector<SharedSet> distinct(sets.begin(), sets.end());
  std::ranges::sort(distinct);
  distinct.erase(std::ranges::unique(distinct).begin(), distinct.end());
  size_t all_bytes = 0;
  size_t new_bytes = 0;
  for (const SharedSet& set : distinct) {
    all_bytes += bytes_of(*set);
    new_bytes += Holds(set) ? 0 : bytes_of(*set);
  }
  constexpr size_t kMostPlaces = 16384;  // Tiny sets would otherwise fill the host with these.
  if (used_bytes_ + new_bytes > capacity_bytes_ || places_.size() > kMostPlaces)
    StartAgain(all_bytes, most_bytes);

  std::erase_if(distinct, [&](const SharedSet& set) { return Holds(set); });
  for (const SharedSet& set : distinct) {
    places_[set.get()] = {set, used_bytes_, bytes_of(*set)};
    used_bytes_ += bytes_of(*set);
  }
  return distinct;
}

void SetCache::StartAgain(size_t needed_bytes, size_t most_bytes) {
  const opencl::DeviceInfo& device = lane_.context().info();
  if (needed_bytes > device.max_allocation_bytes) {
    throw Error(Reason::kLimitExceeded,
                fmt::format("the sets need a buffer of {} MiB but {} allows {} MiB; match fewer "
                            "descriptors at a time",
                            opencl::CeilDiv(needed_bytes, 1 << 20), device.name,
                            device.max_allocation_bytes >> 20));
  }
  size_t alive_bytes = 0;
  for (const auto& [address, entry] : places_) alive_bytes += entry.set.expired() ? 0 : entry.bytes;
  // Each start costs an upload of every set, so it grows in large steps.
  constexpr size_t kGrowth = 8;
  const size_t wanted_bytes = 2 * alive_bytes > capacity_bytes_ ? kGrowth * alive_bytes : 0;
  places_.clear();
  used_bytes_ = 0;
  capacity_bytes_ =
      std::max({capacity_bytes_, needed_bytes,
                std::min<size_t>({wanted_bytes, most_bytes, device.max_allocation_bytes})});
  buffer_.Reserve(capacity_bytes_);
}

}  // namespace fovea
