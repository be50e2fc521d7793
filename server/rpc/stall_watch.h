#pragma once

#include <cstdint>

#include "fovea/rpc/connection.h"

namespace fovea::server {

// Tells a caller that has stalled from one on a slow link, during the wait for one message.
//
// It counts checks and not seconds, so time in which this process did not run is charged to nobody.
class StallWatch {
 public:
  enum class Awaited { kRequest, kChunk, kWrite };

  static constexpr uint64_t kChecksPerTimeout = 8;
  // This much must move in each stall timeout, or a trickle could hold memory for days.
  static constexpr uint64_t kLeastProgressBytes = uint64_t{64} << 10;

  explicit StallWatch(Awaited awaited) : awaited_(awaited) {}

  // Call it kChecksPerTimeout times in each stall timeout.
  bool Stalled(const Traffic& now);

 private:
  bool Progressed(const Traffic& now) const;
  bool MayBeArriving(const Traffic& now) const;

  Awaited awaited_;
  uint64_t checks_ = 0;
  uint64_t checks_without_progress_ = 0;
  Traffic first_;
  Traffic at_progress_;
  Traffic previous_;
};

}  // namespace fovea::server
