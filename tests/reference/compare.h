#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "fovea/common/keypoint_list.h"
#include "fovea/core/features.h"
#include "fovea/device_testing/devices.h"

namespace fovea::reference {

// The share of keypoints, of the larger set, that have a twin in the other. Floats and doubles can
// land on different sides of a threshold, so it may fall a little short of 1.
inline double Agreement(std::span<const Keypoint> ours, std::span<const Keypoint> expected,
                        double angle_tolerance_deg) {
  const auto twins = std::ranges::count_if(expected, [&](const Keypoint& a) {
    return std::ranges::any_of(ours, [&](const Keypoint& b) {
      return std::hypot(a.x - b.x, a.y - b.y) < 0.002 * a.size &&
             std::abs(a.size - b.size) < 0.002 * a.size &&
             testing::DegreesApart(a.angle_deg, b.angle_deg) <= angle_tolerance_deg &&
             std::abs(a.response - b.response) <= 1e-3 * std::abs(a.response) + 1e-9;
    });
  });
  return static_cast<double>(twins) / static_cast<double>(std::max(ours.size(), expected.size()));
}

template <typename T>
std::vector<T> Read(opencl::Lane& lane, const opencl::Memory& memory, size_t count) {
  std::vector<T> values(count);
  lane.Download(memory, values.data(), count * sizeof(T));
  return values;
}

}  // namespace fovea::reference
