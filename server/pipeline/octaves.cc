#include "fovea/pipeline/octaves.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <tuple>
#include <variant>

namespace fovea::server {
namespace {

uint32_t WorkingSide(const ExtractOptions& options, Size image) {
  const uint32_t longer = std::max(image.width, image.height);
  return options.max_size == 0 ? longer : std::min(options.max_size, longer);
}

// What decides which blur SIFT's octave and layer stand for. Other algorithms only return them.
auto ScaleSpaceOf(const ExtractOptions& options, Size image) {
  const auto* chosen = std::get_if<SiftOptions>(&options.algorithm);
  const SiftOptions sift = chosen != nullptr ? *chosen : SiftOptions();
  return std::tuple(NameOf(options.algorithm), WorkingSide(options, image), sift.layers, sift.sigma,
                    sift.upsample, sift.octaves);
}

// OpenCV's SIFT packs a layer from 1 up into the second byte, where other detectors leave 0. It has
// our defaults, and its callers can choose only the layers and sigma.
bool AreOpenCvSifts(const KeypointColumns& supplied, const ExtractOptions& options, Size image) {
  const auto* sift = std::get_if<SiftOptions>(&options.algorithm);
  if (sift == nullptr) return false;
  const ExtractOptions opencv = {SiftOptions{.layers = sift->layers, .sigma = sift->sigma}};
  if (ScaleSpaceOf(opencv, image) != ScaleSpaceOf(options, image)) return false;

  // People scale the sizes and keep the levels, so sizes are asked only for a rarer scale space.
  const bool is_usual = ScaleSpaceOf(opencv, image) == ScaleSpaceOf({}, image);
  for (size_t i = 0; i < supplied.octaves.size(); ++i) {
    const auto packed = static_cast<uint32_t>(supplied.octaves[i]);
    const uint32_t layer = (packed >> 8U) & 0xFFU;
    if (packed >> 24U != 0 || layer < 1 || layer > sift->layers) return false;
    if (is_usual) continue;
    const double octaves_up = std::log2(supplied.keypoints[i].size / (2 * sift->sigma));
    const double layer_by_size = (octaves_up - static_cast<int8_t>(packed)) * sift->layers;
    if (std::abs(layer_by_size - layer) > 0.51) return false;
  }
  return true;
}

}  // namespace

bool OctavesApply(const KeypointColumns& supplied, const ExtractOptions& options, Size image) {
  if (!supplied.octaves_were_detected) return true;
  return supplied.detected_with
             ? ScaleSpaceOf(*supplied.detected_with, image) == ScaleSpaceOf(options, image)
             : AreOpenCvSifts(supplied, options, image);
}

}  // namespace fovea::server
