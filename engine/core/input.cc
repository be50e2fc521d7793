#include "fovea/core/input.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <string_view>

#include "fovea/core/error.h"

namespace fovea {
namespace {

bool IsFinite(const Keypoint& k) {
  // Zero times a value is NaN exactly when the value is not finite; this costs one branch, not
  // five.
  return !std::isnan(0 * k.x + 0 * k.y + 0 * k.size + 0 * k.angle_deg + 0 * k.response);
}

void ValidateColumn(std::string_view name, size_t count, size_t keypoint_count) {
  if (count != 0 && count != keypoint_count) {
    throw Error(Reason::kInvalidKeypoints,
                fmt::format("there are {} {} for {} keypoints; send one for each, or none", count,
                            name, keypoint_count));
  }
}

}  // namespace

void ValidateMaskSize(Size mask, Size image) {
  if (mask != image) {
    throw Error(
        Reason::kInvalidMask,
        fmt::format("the mask is {}x{} but the image is {}x{}; send a mask of the image's size",
                    mask.width, mask.height, image.width, image.height));
  }
}

void Validate(const SuppliedKeypoints& supplied) {
  ValidateColumn("octaves", supplied.octaves.size(), supplied.keypoints.size());
  ValidateColumn("class ids", supplied.class_ids.size(), supplied.keypoints.size());
  const auto bad = std::ranges::find_if_not(supplied.keypoints, IsFinite);
  if (bad != supplied.keypoints.end()) {
    throw Error(
        Reason::kInvalidKeypoints,
        fmt::format("keypoint {} is not finite (x {}, y {}, size {}, angle {}, response {})",
                    bad - supplied.keypoints.begin(), bad->x, bad->y, bad->size, bad->angle_deg,
                    bad->response));
  }
}

void Validate(const ExtractInput& input) {
  const Size size = input.image.size;
  if (size.width < 1 || size.height < 1 || input.image.pixels == nullptr) {
    throw Error(Reason::kInvalidImage,
                fmt::format("the {}x{} image has no pixels", size.width, size.height));
  }
  if (input.mask) {
    ValidateMaskSize(input.mask->size, size);
    if (input.mask->depth != GreyDepth::kUint8 || input.mask->pixels == nullptr) {
      throw Error(Reason::kInvalidMask, "the mask must have 8-bit pixels");
    }
  }
  if (input.keypoints) Validate(*input.keypoints);
}

}  // namespace fovea
