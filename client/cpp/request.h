// What goes to a server, and what comes back.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "fovea/core/features.h"
#include "fovea/core/image.h"
#include "fovea/core/input.h"
#include "fovea/v1/features.pb.h"
#include "fovea/v1/image.pb.h"
#include "fovea/v1/options.pb.h"

namespace fovea::client {

// One image, and what to extract from it. proto/fovea/v1 explains each message.
struct Request {
  v1::Image image;
  v1::ExtractOptions options;
  std::optional<v1::Image> mask;
  std::optional<v1::SuppliedKeypoints> keypoints;
};

struct Result {
  v1::ResultHeader header;  // The image's size, the options in effect, timings and warnings.
  Features features;
  bool keypoints_supplied = false;  // Whether `features.source_indices` applies, even if empty.
};

// An image file's bytes, for the server to decode. Throws Error(kInvalidImage) if the file cannot
// be read, and Error(kLimitExceeded) without reading it all if it is longer than `max_bytes`.
v1::Image ReadImage(const std::filesystem::path& file, uint64_t max_bytes = UINT64_MAX);

// A copy of 8-bit grey pixels. For other layouts, fill in a v1::Image.
v1::Image GreyPixels(const uint8_t* pixels, Size size);

// A copy of keypoints, for the server to describe.
v1::SuppliedKeypoints PackKeypoints(const SuppliedKeypoints& supplied);

}  // namespace fovea::client
