#include "fovea/pipeline/plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <string_view>

#include "fovea/core/error.h"
#include "fovea/extract/extractor.h"

namespace fovea::server {
namespace {

constexpr double kPixelsPerKeypoint = 100;
constexpr size_t kBookkeepingBytes = size_t{16} << 10;

double Weight(const SiftOptions& sift) {
  const SiftOptions usual;
  const double patches = (sift.dsp ? 0.1 * sift.dsp_scales : 0) + (sift.affine ? 1 : 0);
  return (1 + patches) * (sift.upsample ? 1 : 0.25) * (sift.layers + 3) / (usual.layers + 3) *
         std::max(1.0, sift.sigma / usual.sigma);
}

double Weight(const SurfOptions& surf) { return (surf.layers + 2.0) / (SurfOptions().layers + 2); }

double Weight(const FastOptions& /*fast*/) { return 0.5; }

double Weight(const FreakOptions& freak) {
  return std::visit([](const auto& detector) { return Weight(detector); }, freak.detector);
}

void CheckAllButData(const Request& request, const Limits& limits) {
  Validate(request.options);
  RequireBuilt(request.options);
  if (request.keypoint_count() > limits.max_supplied_keypoints) {
    throw Error(Reason::kLimitExceeded,
                fmt::format("{} keypoints were supplied but the limit is {}; split them among "
                            "requests, or raise the server's --max-supplied-keypoints",
                            request.keypoint_count(), limits.max_supplied_keypoints));
  }
  if (request.keypoints) Validate(request.keypoints->view());
}

void CheckEncodedSize(std::string_view what, uint64_t bytes, const Limits& limits) {
  if (bytes <= limits.image.max_encoded_bytes) return;
  throw Error(Reason::kLimitExceeded,
              fmt::format("the {} has {} bytes but the limit is {}; send a smaller file, or raise "
                          "the server's --max-image-size",
                          what, bytes, limits.image.max_encoded_bytes));
}

image::Header ProbeMask(const Payload& mask, const DecodeOptions& options, const Limits& limits) {
  try {
    return image::Probe(mask.source(), options, limits.image);
  } catch (const Error& error) {
    const bool too_large = error.reason() == Reason::kLimitExceeded;
    throw Error(too_large ? Reason::kLimitExceeded : Reason::kInvalidMask,
                fmt::format("the mask cannot be read: {}", error.what()));
  }
}

}  // namespace

double WeightedPixels(Size image, size_t supplied_keypoints, const ExtractOptions& options) {
  const double longer = std::max(image.width, image.height);
  const double scale = options.max_size == 0 ? 1 : std::min(1.0, options.max_size / longer);
  const double weight = std::visit([](auto& each) { return Weight(each); }, options.algorithm);
  return static_cast<double>(image.pixels()) * scale * scale * weight +
         static_cast<double>(supplied_keypoints) * kPixelsPerKeypoint;
}

void CheckUpload(const Request& request, UploadSize size, const Limits& limits) {
  CheckAllButData(request, limits);
  if (!request.image.raw) CheckEncodedSize("image", size.image_bytes, limits);
  if (!request.mask || !request.mask->raw) CheckEncodedSize("mask", size.mask_bytes, limits);
}

Plan MakePlan(const Request& request, const Limits& limits, size_t device_limit_bytes) {
  CheckUpload(request, {request.image.data.size(), request.mask ? request.mask->data.size() : 0},
              limits);
  const ExtractOptions& options = request.options;
  const image::Header header =
      image::Probe(request.image.source(), options.decode, limits.image, options.max_size);

  Plan plan;
  plan.host_bytes = kBookkeepingBytes + request.bytes() + header.decode_bytes;
  plan.decoded_pixels = static_cast<double>(header.size.pixels());
  if (request.mask) {
    const image::Header mask = ProbeMask(*request.mask, options.decode, limits);
    ValidateMaskSize(mask.size, header.size);
    plan.host_bytes += mask.decode_bytes;
    plan.decoded_pixels *= 2;
  }

  plan.weighted_pixels = WeightedPixels(header.size, request.keypoint_count(), options);
  if (plan.weighted_pixels > static_cast<double>(limits.max_weighted_pixels)) {
    throw Error(Reason::kLimitExceeded,
                fmt::format("these options make the {}x{} image as much work as {:.0f} pixels but "
                            "the limit is {}; use fewer layers, a smaller sigma or max_size, or "
                            "raise the server's --max-weighted-pixels",
                            header.size.width, header.size.height, plan.weighted_pixels,
                            limits.max_weighted_pixels));
  }

  const MemoryEstimate memory = EstimateMemory({header.size, header.depth, request.mask.has_value(),
                                                request.keypoint_count(), header.reduction_factor},
                                               options, device_limit_bytes);
  plan.host_bytes += memory.result_bytes;
  plan.device_bytes = memory.device_bytes;
  return plan;
}

}  // namespace fovea::server
