#include "fovea/core/input.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <string_view>

#include "fovea/core/error.h"

namespace fovea {
namespace {

// On the bits and without a branch, so that it vectorises.
bool AllFinite(std::span<const Keypoint> keypoints) {
  constexpr uint32_t kExponent = 0x7F800000;
  const std::span<const std::byte> bytes = std::as_bytes(keypoints);
  uint32_t carries = 0;
  for (size_t at = 0; at < bytes.size(); at += sizeof(uint32_t)) {
    uint32_t bits = 0;
    std::memcpy(&bits, &bytes[at], sizeof(bits));
    carries |= (bits & kExponent) + (1 << 23);  // Only the highest exponent carries into the sign.
  }
  return carries >> 31 == 0;
}

void ValidateColumn(std::string_view name, size_t count, size_t keypoint_count) {
  if (count != 0 && count != keypoint_count) {
    throw Error(Reason::kInvalidKeypoints,
                fmt::format("there are {} {} for {} keypoints; send one for each, or none", count,
                            name, keypoint_count));
  }
}

bool Fits(const Reduction& reduction, Size reduced) {
  const auto fits = [factor = int64_t{reduction.factor}](int full, int overhang, int side) {
    const int64_t spare = side * factor - full;
    return full > 0 && spare < factor && overhang >= 0 && overhang <= spare;
  };
  return fits(reduction.full.width, reduction.overhang_left, reduced.width) &&
         fits(reduction.full.height, reduction.overhang_top, reduced.height);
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
  if (!AllFinite(supplied.keypoints)) {
    const auto bad = std::ranges::find_if_not(supplied.keypoints,
                                              [](const Keypoint& k) { return AllFinite({&k, 1}); });
    throw Error(
        Reason::kInvalidKeypoints,
        fmt::format("keypoint {} is not finite (x {}, y {}, size {}, angle {}, response {})",
                    bad - supplied.keypoints.begin(), bad->x, bad->y, bad->size, bad->angle_deg,
                    bad->response));
  }
}

void Validate(const ExtractInput& input) {
  const Size size = input.image.size;
  if (size.width < 1 || size.height < 1 || (input.image.pixels == nullptr && !input.jpeg)) {
    throw Error(Reason::kInvalidImage,
                fmt::format("the {}x{} image has no pixels", size.width, size.height));
  }
  const Size full = input.full_size();
  if (input.reduction && !Fits(*input.reduction, size)) {
    throw Error(
        Reason::kInvalidImage,
        fmt::format("{}x{} pixels are not a reduction of {}x{} by {} with that overhang",
                    size.width, size.height, full.width, full.height, input.reduction->factor));
  }
  if (input.mask) {
    ValidateMaskSize(input.mask->size, full);
    if (input.mask->depth != GreyDepth::kUint8 || input.mask->pixels == nullptr) {
      throw Error(Reason::kInvalidMask, "the mask must have 8-bit pixels");
    }
  }
  if (input.keypoints) Validate(*input.keypoints);
}

}  // namespace fovea
