#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fovea/core/input.h"
#include "fovea/core/options.h"
#include "fovea/image/decode.h"

namespace fovea::server {

// An image or a mask as it was sent.
struct Payload {
  std::string data;  // A string, so that it can be moved out of a message.
  std::optional<image::RawLayout> raw;
  std::span<const std::byte> shared;  // Raw pixels in the caller's memory, in place of `data`.

  image::Source source() const {
    return {shared.empty() ? std::as_bytes(std::span(data)) : shared, raw};
  }
};

struct KeypointColumns {
  std::vector<Keypoint> keypoints;
  std::vector<int32_t> octaves;
  std::vector<int32_t> class_ids;
  bool octaves_were_detected = false;           // Otherwise the caller chose them for this request.
  std::optional<ExtractOptions> detected_with;  // If fovea detected them.

  SuppliedKeypoints view() const { return {keypoints, octaves, class_ids}; }
};

// One image and what to extract from it.
struct Request {
  std::string id;
  Payload image;
  std::optional<Payload> mask;
  std::optional<KeypointColumns> keypoints;
  ExtractOptions options;
  bool readable = false;

  size_t keypoint_count() const { return keypoints ? keypoints->keypoints.size() : 0; }

  // The memory that it holds.
  size_t bytes() const {
    return id.size() + image.data.size() + (mask ? mask->data.size() : 0) +
           keypoint_count() * (sizeof(Keypoint) + 2 * sizeof(int32_t));
  }
};

// The data that follows a request in chunks.
struct UploadSize {
  uint64_t image_bytes = 0;
  uint64_t mask_bytes = 0;
};

}  // namespace fovea::server
