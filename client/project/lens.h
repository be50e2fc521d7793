// The camera models of COLMAP and OpenSfM. Verification takes a pinhole camera, so the keypoints of
// any other are moved to where a pinhole of the same focal length would have seen them.
#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "fovea/core/geometry.h"
#include "fovea/export/camera_models.h"

namespace fovea::project {

// A ray is projected, then distorted, and then scaled by the focal lengths.
struct Lens {
  using Projection = exports::Projection;

  std::string model;  // The tool's name for it.
  Projection projection = Projection::kPerspective;
  std::array<double, 2> shape{};

  // OpenCV's: a point at r from the axis moves outwards by (1 + radial[0] r^2 + radial[1] r^4 +
  // ...) / (1 + rational[0] r^2 + ...), sideways by `tangential`, and by prism[0] r^2 + prism[1]
  // r^4.
  std::array<double, 6> radial{};
  std::array<double, 3> rational{};
  std::array<double, 2> tangential{};
  std::array<double, 2> prism_x{};
  std::array<double, 2> prism_y{};
  bool radial_is_first = false;  // The other terms then take its result.

  bool focal_is_known = false;  // Or it is a guess.
  double focal_x = 0;
  double focal_y = 0;
  double principal_x = 0;
  double principal_y = 0;

  // It may see up to the side and behind, where no pinhole does.
  bool is_wide() const { return projection != Projection::kPerspective; }
};

// Of length 1, with z along the axis. It is NaN where the lens shows nothing.
using Ray = std::array<float, 3>;

std::vector<Ray> RaysOf(const Lens& lens, std::span<const ImagePoint> points);

// Moves the points to a pinhole's. Those more than 80 degrees from its axis, forwards or backwards,
// get wrong but finite places, and so do those without a ray.
void Undistort(const Lens& lens, std::span<ImagePoint> points);

}  // namespace fovea::project
