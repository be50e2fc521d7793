#pragma once

#include <cstdint>

#include "fovea/rpc/connection.h"

namespace fovea::server {

// Tells a caller that has stalled from one on a slow link, during the wait for one message.
//
// It counts checks and not seconds, so time in which this process did not run is charged to nobody.
class StallWatch {
 public:
  enum class Direction { kRead, kWrite };

  static constexpr uint64_t kChecksPerTimeout = 8;
  // This much must move in each stall timeout, or a trickle could hold memory for days.
  static constexpr uint64_t kLeastProgressBytes = uint64_t{64} << 10;

  explicit StallWatch(Direction direction) : direction_(direction) {}

  // Call it kChecksPerTimeout times in each stall timeout.
  bool Stalled(const Traffic& now);

 private:
  bool Progressed(const Traffic& now) const;

  Direction direction_;
  uint64_t checks_ = 0;
  uint64_t checks_without_progress_ = 0;
  Traffic first_;
  Traffic at_progress_;
  Traffic previous_;
};

}  // namespace fovea::server
