#include "fovea/sift/work.h"

#include <algorithm>
#include <cmath>

#include "fovea/kernels/sift/types.h"

namespace fovea::sift {
namespace {

// The sides of the windows, in sigmas.
constexpr double kOrientSide = 9;
constexpr double kDescribeSide = 15;
constexpr double kUsualSigmas = 1.6;  // A detected keypoint's, over the first level's.
constexpr double kPatchSamples = 4 * kernels::kSiftPatchSide * kernels::kSiftPatchSide;
constexpr double kAffinePatches = 8;

double Square(double side) { return side * side; }

}  // namespace

double Weight(const AlgorithmOptions& algorithm) {
  const auto& sift = std::get<SiftOptions>(algorithm);
  const SiftOptions usual;
  const double patches = (sift.dsp ? 0.1 * sift.dsp_scales : 0) + (sift.affine ? 1 : 0);
  return (1 + patches) * (sift.upsample ? 1 : 0.25) * (sift.layers + 3) / (usual.layers + 3) *
         std::max(1.0, sift.sigma / usual.sigma);
}

double OrientSamples(const SiftOptions& options) {
  return options.affine ? kAffinePatches * kPatchSamples
                        : Square(kOrientSide * kUsualSigmas * options.sigma);
}

double RowSamples(const AlgorithmOptions& algorithm, Size image, const KeypointScale* supplied) {
  const auto& sift = std::get<SiftOptions>(algorithm);
  const double patches = (sift.dsp ? sift.dsp_scales : 0) + (sift.affine ? kAffinePatches : 0);
  if (supplied == nullptr) {
    return patches * kPatchSamples + Square(kDescribeSide * kUsualSigmas * sift.sigma);
  }
  // A size chooses the octave on which its window is small, unless the caller or the options don't
  // let it. These count from the one of the image's own size.
  const int first = sift.upsample ? -1 : 0;
  const int last = sift.octaves == 0 ? INT8_MAX : first + static_cast<int>(sift.octaves) - 1;
  const int wanted = supplied->octave ? static_cast<int8_t>(*supplied->octave)
                                      : std::ilogb(supplied->size_px / (2 * sift.sigma));
  const double scale = std::ldexp(1, -std::clamp(wanted, first, last));
  const double sigma_px = supplied->size_px / 2 * scale;
  const double level_pixels = static_cast<double>(image.pixels()) * scale * scale;
  return patches * kPatchSamples + std::min(Square(kOrientSide * sigma_px), level_pixels) +
         std::min(Square(kDescribeSide * sigma_px), level_pixels);
}

}  // namespace fovea::sift
