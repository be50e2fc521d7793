#include "fovea/pipeline/plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <string_view>

#include "fovea/core/error.h"
#include "fovea/extract/extractor.h"
#include "fovea/extract/octaves.h"

namespace fovea::server {
namespace {

constexpr double kMostUnsureShare = 4;
constexpr size_t kBookkeepingBytes = size_t{16} << 10;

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

void CheckWork(Size image, const Work& work, const Limits& limits) {
  if (work.total() <= static_cast<double>(limits.max_weighted_pixels)) return;
  const double most = std::max({work.pixels, work.retries, work.keypoints});
  const std::string_view cause = most == work.keypoints ? "the number and sizes of its keypoints"
                                 : most == work.retries ? "the retries of min_features"
                                                        : "these options";
  const std::string_view cure = most == work.keypoints ? "ask for fewer or smaller ones"
                                : most == work.retries ? "lower the threshold yourself"
                                                       : "use fewer layers or a smaller sigma";
  throw Error(Reason::kLimitExceeded,
              fmt::format("{} make the {}x{} image as much work as {:.0f} pixels but the limit is "
                          "{}; {}, shrink it with max_size, or raise the server's "
                          "--max-weighted-pixels",
                          cause, image.width, image.height, work.total(),
                          limits.max_weighted_pixels, cure));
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

  Plan plan = {.header = header};
  plan.host_bytes = kBookkeepingBytes + request.bytes() + header.decode_bytes;
  plan.decoded_pixels = static_cast<double>(header.size.pixels());
  if (request.mask) {
    const image::Header mask = ProbeMask(*request.mask, options.decode, limits);
    ValidateMaskSize(mask.size, header.size);
    plan.host_bytes += mask.decode_bytes;
    plan.decoded_pixels *= 2;
  }

  SuppliedKeypoints supplied = request.keypoints ? request.keypoints->view() : SuppliedKeypoints();
  plan.drops_octaves =
      request.keypoints && request.keypoints->octaves_were_detected &&
      !OctavesApply(supplied, request.keypoints->detected_with, options, header.size);
  if (plan.drops_octaves) supplied.octaves = {};
  const Work work = EstimateWork(header.size, options, request.keypoints ? &supplied : nullptr);
  CheckWork(header.size, work, limits);
  plan.weighted_pixels = work.total();
  plan.sure_pixels = std::min(work.total(), kMostUnsureShare * work.pixels);

  Workload workload = {header.size, header.depth, request.mask || header.may_have_gaps,
                       request.keypoint_count(), header.reduction_factor};
  const MemoryEstimate memory = EstimateMemory(workload, options, device_limit_bytes);
  plan.host_bytes += memory.result_bytes;
  plan.device_bytes = memory.device_bytes;
  if (const auto* staging = std::get_if<image::StagingNeed>(&header.staging)) {
    workload.decoder_bytes = staging->device_bytes;
    plan.staged_host_bytes = plan.host_bytes + staging->host_bytes;
    plan.staged_device_bytes = EstimateMemory(workload, options, device_limit_bytes).device_bytes;
  }
  return plan;
}

}  // namespace fovea::server
