// COLMAP, hloc and OpenSfM take coordinates in an image's stored pixels, whatever its orientation.
// Here is what has to know which way is up all the same.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "fovea/client/request.h"
#include "fovea/export/exif.h"

namespace fovea::exports {

struct Framing {
  // Upright descriptors are comparable only if they are taken with the image as a viewer shows it.
  bool turns_upright = false;
  // OpenSfM's masks are as a viewer shows the image, and of any size.
  bool masks_are_upright = false;
};

// Adapts a request for stored pixels. What is wrong with its image or mask, or has more than
// `max_pixels`, is left for the server to report. Returns a warning, if there is one.
std::string Frame(const Framing& framing, uint64_t max_pixels, client::Request& request);

// The result of such a request, in stored pixels.
client::Result AsStored(client::Result result);

// Down in the camera's frame, if the file says how the camera was held.
std::optional<std::array<double, 3>> Gravity(std::string_view file, const Exif& exif);

}  // namespace fovea::exports
