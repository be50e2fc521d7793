// Checks a request against the limits and sizes it up, before anything is decoded or allocated.
#pragma once

#include <cstddef>
#include <cstdint>

#include "fovea/image/decode.h"
#include "fovea/pipeline/request.h"

namespace fovea::server {

struct Limits {
  image::Limits image;
  uint32_t max_supplied_keypoints = 1'000'000;
  uint64_t max_weighted_pixels = 1'000'000'000;
  uint32_t max_images_in_flight = 64;  // On one stream.
};

struct Plan {
  size_t host_bytes = 0;
  size_t device_bytes = 0;
  double decoded_pixels = 0;   // The work of decoding.
  double weighted_pixels = 0;  // The work of the device.
};

// The size of an image that would be as much work for SIFT at its defaults. It is a rough guide.
double WeightedPixels(Size image, size_t supplied_keypoints, const ExtractOptions& options);

// Each throws an Error that names what is wrong. The first is for a request whose data is to come.
void CheckUpload(const Request& request, UploadSize size, const Limits& limits);
Plan MakePlan(const Request& request, const Limits& limits, size_t device_limit_bytes);

}  // namespace fovea::server
