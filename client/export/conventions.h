// Our features in the terms of other tools.
#pragma once

#include <cstddef>
#include <numbers>
#include <span>

#include "fovea/core/features.h"
#include "fovea/core/image.h"
#include "fovea/v1/features.pb.h"

namespace fovea::exports {

// Where COLMAP has the first pixel's centre, in x and in y.
inline constexpr float kColmapPixelCentre = 0.5F;

inline Size SizeOf(const v1::ResultHeader& header) {
  return {static_cast<int>(header.width()), static_cast<int>(header.height())};
}

inline float Sigma(const Keypoint& keypoint) { return keypoint.size / 2; }

inline float Radians(const Keypoint& keypoint) {
  return keypoint.angle_deg * (std::numbers::pi_v<float> / 180);
}

// One descriptor of bytes or floats, as floats of length 1. Zeros stay zeros.
void UnitDescriptor(const Features& features, size_t row, std::span<float> unit);

}  // namespace fovea::exports
