// Pictures of keypoints and of matches, as docs/cli.md describes them.
#pragma once

#include <span>

#include "fovea/core/features.h"
#include "fovea/image/colour.h"

namespace fovea::picture {

// Keypoints that are not finite, or that are far outside the photograph, are not drawn.
image::ColourImage DrawKeypoints(const image::ColourImage& photo, const Features& features);

struct MatchedPoints {
  Keypoint a;
  Keypoint b;
  float distance = 0;  // Between their descriptors.
};

image::ColourImage DrawMatches(const image::ColourImage& a, const image::ColourImage& b,
                               std::span<const MatchedPoints> matches);

}  // namespace fovea::picture
