#include "fovea/pipeline/jpeg_router.h"

#include <algorithm>

#include "fovea/extract/extractor.h"

namespace fovea::server {
namespace {

// libjpeg-turbo decodes fewer in less time than the launches take.
constexpr size_t kLeastDevicePixels = 128 * 128;

// A task may run on any of the devices.
JpegRoute UsualRoute(JpegDecoding setting, std::span<const pool::Member> members) {
  if (setting == JpegDecoding::kHost) return {"setting"};
  const auto gains = [](const pool::Member& member) {
    return member.info.kind == opencl::DeviceKind::kGpu && CanDecodeJpeg(member.info);
  };
  if (setting == JpegDecoding::kAuto && !std::ranges::all_of(members, gains)) return {"no_gpu"};
  return {};
}

}  // namespace

JpegRouter::JpegRouter(JpegDecoding setting, std::span<const pool::Member> members)
    : setting_(setting), usual_(UsualRoute(setting, members)), counts_{{usual_, 0}} {}

JpegRoute JpegRouter::Choose(const image::Header& header) const {
  if (!uses_devices()) return usual_;
  if (const auto* decline = std::get_if<JpegDecline>(&header.staging)) return {NameOf(*decline)};
  if (setting_ == JpegDecoding::kAuto && header.size.pixels() < kLeastDevicePixels)
    return {"small"};
  return {};
}

void JpegRouter::Count(JpegRoute route) {
  const std::lock_guard lock(mutex_);
  ++counts_[route];
}

std::map<JpegRoute, uint64_t> JpegRouter::counts() const {
  const std::lock_guard lock(mutex_);
  return counts_;
}

}  // namespace fovea::server
