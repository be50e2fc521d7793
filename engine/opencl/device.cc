#include "fovea/opencl/device.h"

#include <cstdlib>

#include "fovea/opencl/context.h"

namespace fovea::opencl {

std::filesystem::path DefaultCacheFolder() {
  const auto folder = [](const char* variable) {
    const char* value = std::getenv(variable);
    return std::filesystem::path(value == nullptr ? "" : value);
  };
  if (const auto cache = folder("XDG_CACHE_HOME"); !cache.empty()) return cache / "fovea";
  if (const auto home = folder("HOME"); !home.empty()) return home / ".cache" / "fovea";
  return {};
}

Device::Device(const DeviceInfo& info, const DeviceSettings& settings) {
  try {
    context_ = std::make_shared<Context>(info, settings);
  } catch (const cl::Error& error) {
    throw Translate(error, info.name);
  }
}

const DeviceInfo& Device::info() const { return context_->info(); }

Device Device::OnTrial(const Tuning& tuning) const {
  Device trial = *this;
  trial.trial_ = tuning;
  return trial;
}

const Tuning& Device::tuning() const { return trial_ ? *trial_ : context_->tuning(); }

HostBlock Device::AllocateHost(size_t bytes) const {
  try {
    return context_->host_pool().Allocate(bytes);
  } catch (const cl::Error& error) {
    throw Translate(error, info().name);
  }
}

}  // namespace fovea::opencl
