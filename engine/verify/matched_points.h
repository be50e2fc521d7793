#pragma once

#include <vector>

#include "fovea/core/geometry.h"

namespace fovea {

// Where a match lies in the query image, and in the train image.
struct Correspondence {
  ImagePoint from;
  ImagePoint to;
};

// All that a pair's geometry depends on.
struct MatchedPoints {
  std::vector<Correspondence> matches;
  Camera from;
  Camera to;

  bool calibrated() const { return from.focal_x > 0 && to.focal_x > 0; }
};

// Takes pixels to (pixel - centre) * scale.
struct Normalisation {
  double centre_x = 0;
  double centre_y = 0;
  double scale_x = 1;
  double scale_y = 1;

  // The one that gives rays.
  static Normalisation Of(const Camera& camera) {
    return {camera.principal_x.value_or((camera.width - 1) / 2.0),
            camera.principal_y.value_or((camera.height - 1) / 2.0), 1 / camera.focal_x,
            1 / camera.focal_y.value_or(camera.focal_x)};
  }
};

}  // namespace fovea
