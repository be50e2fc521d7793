// SURF in plain scalar code, a function a stage. Boxes are summed pixel by pixel.
#pragma once

#include <optional>
#include <vector>

#include "fovea/core/features.h"
#include "fovea/core/options.h"
#include "plane.h"

namespace fovea::reference::surf {

struct Blob {
  Keypoint keypoint;
  int octave;
  int laplacian_sign;
};

// `mask` is 0 or 1.
std::vector<Blob> Detect(const Plane& image, const Plane& mask, const SurfOptions& options);
// Nothing if no wavelet fits.
std::optional<double> Orientation(const Plane& image, const Keypoint& keypoint);
std::vector<float> Describe(const Plane& image, const Keypoint& keypoint,
                            const SurfOptions& options);

}  // namespace fovea::reference::surf
