#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <string_view>

#include "fovea/image/decode.h"
#include "fovea/pool/settings.h"

namespace fovea::server {

enum class JpegDecoding { kAuto, kHost, kDevice };

// Who decodes a JPEG, and why if that is the host. Both come from closed sets.
struct JpegRoute {
  std::string_view reason;  // Empty for the device.

  bool on_device() const { return reason.empty(); }
  auto operator<=>(const JpegRoute&) const = default;
};

// For an image that was refused on its way to the device, or would be for the decoder's memory. The
// host's route then gives the answer, so that errors do not depend on the route.
constexpr JpegRoute kRouteAfterError = {"error"};

// Chooses between the device and libjpeg-turbo, and counts what was done. Any thread may call it.
class JpegRouter {
 public:
  JpegRouter(JpegDecoding setting, std::span<const pool::Member> members);

  bool uses_devices() const { return usual_.on_device(); }

  // The first choice for a JPEG. Staging or the device may yet decline it.
  JpegRoute Choose(const image::Header& header) const;

  void Count(JpegRoute route);
  std::map<JpegRoute, uint64_t> counts() const;

 private:
  const JpegDecoding setting_;
  const JpegRoute usual_;
  mutable std::mutex mutex_;
  std::map<JpegRoute, uint64_t> counts_;
};

}  // namespace fovea::server
