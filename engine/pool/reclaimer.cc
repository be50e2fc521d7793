#include "fovea/pool/reclaimer.h"

#include <algorithm>

namespace fovea::pool {
namespace {

constexpr Seconds kKeep{3};  // So that a run of huge tasks allocates once.
constexpr size_t kHugeDeviceBytes = size_t{2} << 30;
constexpr size_t kHugeHostBytes = size_t{128} << 20;
constexpr size_t kIdlePinnedBytes = size_t{64} << 20;  // What an idle device may keep.

}  // namespace

Reclaimer::Reclaimer(const Member& member)
    : huge_device_bytes_(std::min(kHugeDeviceBytes, member.share_bytes() / 2)),
      lanes_due_(member.lanes + 1, kNever) {}

void Reclaimer::NoteActivity() { pinned_due_ = After(kKeep); }

void Reclaimer::NoteTask(size_t lane, const Cost& cost, size_t bytes_before, size_t bytes_after) {
  NoteActivity();
  const size_t device_bytes =
      std::max(cost.device_bytes, bytes_after - std::min(bytes_before, bytes_after));
  if (device_bytes > huge_device_bytes_ || cost.host_bytes > kHugeHostBytes) {
    lanes_due_[lane] = After(kKeep);
  }
}

Clock::time_point Reclaimer::due(size_t lane) const {
  return std::min(lanes_due_[lane], lane == 0 ? pinned_due_ : kNever);
}

std::optional<Reclaimer::What> Reclaimer::Take(size_t lane, size_t pinned_bytes, bool in_use) {
  if (Clock::now() >= lanes_due_[lane]) {
    lanes_due_[lane] = kNever;
    return What::kAll;
  }
  // Blocks that are still out, as with a slow reader, come back later; so it looks again.
  const bool too_much = pinned_bytes > kIdlePinnedBytes;
  pinned_due_ = too_much || in_use ? After(kKeep) : kNever;
  return too_much ? std::optional(What::kPinned) : std::nullopt;
}

}  // namespace fovea::pool
