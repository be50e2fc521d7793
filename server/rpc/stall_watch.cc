#include "fovea/rpc/stall_watch.h"

namespace fovea::server {
namespace {

// Calls take turns at each end of a connection, and a turn is at most a flow-control window.
constexpr uint64_t kTurnBytes = uint64_t{4} << 20;

}  // namespace

bool StallWatch::Stalled(const Traffic& now) {
  if (checks_ == 0) first_ = now;
  if (checks_ == 0 || Progressed(now)) {
    at_progress_ = now;
    checks_without_progress_ = 0;
  } else {
    ++checks_without_progress_;
  }
  ++checks_;
  previous_ = now;
  return checks_without_progress_ >= kChecksPerTimeout;
}

// The counters are those of the whole connection, so each case also asks whether the bytes that
// moved can have been this call's, or ahead of this call's.
bool StallWatch::Progressed(const Traffic& now) const {
  const uint64_t delivered = now.tcp.delivered_bytes;
  const bool delivering =
      delivered >= at_progress_.tcp.delivered_bytes + kLeastProgressBytes &&
      delivered <= first_.tcp.delivered_bytes + first_.queued_bytes + now.calls * kTurnBytes;
  // A full link also holds up reads, since the caller's leave to send more travels on it.
  if (delivering && now.tcp.unsent_bytes != 0) return true;
  if (awaited_ == Awaited::kWrite) {
    return delivering && now.messages_written == previous_.messages_written;
  }
  return now.tcp.received_bytes >= at_progress_.tcp.received_bytes + kLeastProgressBytes &&
         MayBeArriving(now);
}

bool StallWatch::MayBeArriving(const Traffic& now) const {
  const uint64_t received = now.tcp.received_bytes - first_.tcp.received_bytes;
  const bool link_is_full = now.unread_bytes >= kLeastProgressBytes / 4;
  if (link_is_full && received <= now.calls * kTurnBytes) return true;  // It may await its turn.
  // An upload holds memory, so it must also have kept a quarter of the pace of the other calls. A
  // request need not, since a proxy may have put it on one connection with much faster callers.
  if (awaited_ == Awaited::kChunk && now.unread_bytes * 4 * now.calls < received) return false;
  return now.unread_bytes >= kLeastProgressBytes * checks_ / kChecksPerTimeout;
}

}  // namespace fovea::server
