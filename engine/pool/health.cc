#include "fovea/pool/health.h"

#include <cmath>
#include <utility>

namespace fovea::pool {

std::string_view NameOf(DeviceState state) {
  if (state == DeviceState::kStarting) return "starting";
  if (state == DeviceState::kHealthy) return "healthy";
  return state == DeviceState::kQuarantined ? "quarantined" : "dead";
}

void DeviceHealth::OnOpened() {
  failed_reopenings_ = 0;
  Set(DeviceState::kHealthy, "");
}

void DeviceHealth::OnFailedToOpen(std::string cause) {
  constexpr int kReopenAttempts = 3;
  const bool again = state_ == DeviceState::kQuarantined && ++failed_reopenings_ < kReopenAttempts;
  Set(again ? DeviceState::kQuarantined : DeviceState::kDead, std::move(cause));
}

void DeviceHealth::OnFault(std::string cause) { Set(DeviceState::kQuarantined, std::move(cause)); }

// OpenCL cannot stop a kernel.
void DeviceHealth::OnHang(std::string cause) { Set(DeviceState::kDead, std::move(cause)); }

void DeviceHealth::Set(DeviceState state, std::string cause) {
  state_ = state;
  cause_ = std::move(cause);
  open_at_ = After(quarantine_ * std::pow(4, failed_reopenings_));
}

}  // namespace fovea::pool
