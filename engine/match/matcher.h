#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

#include "fovea/core/matches.h"
#include "fovea/opencl/device.h"

namespace fovea {

struct MatchMemory {
  size_t device_bytes = 0;
  size_t host_bytes = 0;  // Beside the descriptors, and with the result.
};

// The most that matching these takes on any device. It grows with the sum of their sizes.
MatchMemory EstimateMemory(const Descriptors& query, const Descriptors& train);

// Matches descriptors on one device, one pair of sets at a time. Like an Extractor it is a command
// queue with buffers that it reuses.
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
  // query row. Among equally near rows the first wins.
  //
  // Builds the kernels if this is their first use. Throws an Error: for bad descriptors or options;
  // kLimitExceeded if a set can never fit the device; kOutOfMemory if it does not fit now;
  // kDeviceFault if the driver fails. The sets are no longer read once it returns or throws.
  std::vector<Match> Find(const Descriptors& query, const Descriptors& train,
                          const MatchOptions& options = {}, const Checkpoint& checkpoint = {});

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
