#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <variant>
#include <vector>

#include "fovea/core/error.h"
#include "fovea/core/matches.h"
#include "fovea/opencl/device.h"

namespace fovea {

struct MatchMemory {
  size_t device_bytes = 0;
  size_t host_bytes = 0;  // Beside the descriptors, and with the result.
};

// The most that matching these takes on any device. It grows with the sum of their sizes.
MatchMemory EstimateMemory(const Descriptors& query, const Descriptors& train);

// Two sets, which must not change for as long as they live.
struct DescriptorPair {
  std::shared_ptr<const Descriptors> query;
  std::shared_ptr<const Descriptors> train;
};

struct FoundMatches {
  std::vector<Match> matches;
  std::vector<Neighbour> seconds;  // With `second_nearest`, one for each match.

  bool operator==(const FoundMatches&) const = default;
};

using PairMatches = std::variant<FoundMatches, Error>;

// Whether two pairs have the format and the moderate size to share launches.
bool AreAlike(const DescriptorPair& a, const DescriptorPair& b);

// Matches descriptors on one device. Like an Extractor it is a command queue with buffers that it
// reuses.
//
// One thread at a time may call it.
class Matcher {
 public:
  // Called between launches, which are kept short. It may throw, to stop the work.
  using Checkpoint = std::function<void()>;

  explicit Matcher(const opencl::Device& device);
  Matcher(Matcher&&) noexcept;
  Matcher& operator=(Matcher&&) noexcept;
  ~Matcher();

  // Each query row's exact nearest train row, where it passes the options' tests, by ascending
  // query row. Among equally near rows the first wins. Only FindEach returns second neighbours.
  //
  // Builds and tests the kernels if this is their first use. Throws an Error: for bad descriptors
  // or options; kLimitExceeded if a set can never fit the device; kOutOfMemory if it does not fit
  // now; kDeviceFault if the driver fails. The sets are no longer read once it returns or throws.
  std::vector<Match> Find(const Descriptors& query, const Descriptors& train,
                          const MatchOptions& options = {}, const Checkpoint& checkpoint = {});

  // The same for many pairs, which share launches if they are alike. Each gets its matches, or the
  // Error that says what is wrong with its sets; any other Error is thrown. Up to `kept_bytes` of
  // sets stay on the device while they live, so that later calls need not upload them.
  std::vector<PairMatches> FindEach(std::span<const DescriptorPair> pairs,
                                    const MatchOptions& options = {},
                                    size_t kept_bytes = size_t{1} << 30,
                                    const Checkpoint& checkpoint = {});

  // Matches small built-in sets of each type, and throws Error(kDeviceFault) if it gets them wrong.
  void SelfTest();

  // Device memory that is held for reuse.
  size_t device_bytes() const;
  void ReleaseMemory();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace fovea
