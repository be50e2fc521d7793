// Checks a request against the limits and sizes it up, before anything is decoded or allocated.
#pragma once

#include <cstddef>

#include "fovea/extract/work.h"
#include "fovea/pipeline/limits.h"
#include "fovea/pipeline/request.h"

namespace fovea::server {

struct Plan {
  size_t host_bytes = 0;
  size_t device_bytes = 0;
  double decoded_pixels = 0;   // The work of decoding.
  double weighted_pixels = 0;  // The work of the device.
  // That, for learning the device's speed. Retries may not happen and keypoints may be left out,
  // and a request that was much quicker than it looked would make long work pass for short.
  double sure_pixels = 0;
  image::Header header;
  bool drops_octaves = false;  // Those of the supplied keypoints.
  // If the device may decode the image, the memory for that. It includes what decoding it on the
  // host takes, so that a declined image need not be admitted again.
  size_t staged_host_bytes = 0;
  size_t staged_device_bytes = 0;
};

// Each throws an Error that names what is wrong. The first is for a request whose data is to come.
void CheckUpload(const Request& request, UploadSize size, const Limits& limits);
void CheckWork(Size image, const Work& work, const Limits& limits);
Plan MakePlan(const Request& request, const Limits& limits, size_t device_limit_bytes);

}  // namespace fovea::server
