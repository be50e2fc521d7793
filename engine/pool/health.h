#pragma once

#include <string>
#include <string_view>

#include "fovea/pool/caller.h"

namespace fovea::pool {

// The values are those of fovea.v1.DeviceState.
enum class DeviceState {
  kStarting = 1,
  kHealthy = 2,
  kQuarantined = 3,  // It failed, and takes no work until it has been reopened and tested.
  kDead = 4,         // It hung, or could not be reopened. Only a new process tries it again.
};

// "starting", "healthy", "quarantined" or "dead".
std::string_view NameOf(DeviceState state);

// Whether a device may be used, and when to try it again. Its owner must lock it.
class DeviceHealth {
 public:
  explicit DeviceHealth(Seconds quarantine) : quarantine_(quarantine) {}

  DeviceState state() const { return state_; }
  bool healthy() const { return state_ == DeviceState::kHealthy; }
  bool dead() const { return state_ == DeviceState::kDead; }
  const std::string& cause() const { return cause_; }
  // When a device that is starting or quarantined is to be opened.
  Clock::time_point open_at() const { return open_at_; }

  void OnOpened();
  void OnFailedToOpen(std::string cause);
  void OnFault(std::string cause);
  void OnHang(std::string cause);

 private:
  void Set(DeviceState state, std::string cause);

  Seconds quarantine_;
  DeviceState state_ = DeviceState::kStarting;
  std::string cause_;
  int failed_reopenings_ = 0;
  Clock::time_point open_at_;
};

}  // namespace fovea::pool
