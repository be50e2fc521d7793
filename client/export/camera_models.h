// COLMAP's camera models.
#pragma once

#include <array>
#include <string_view>

namespace fovea::exports {

// `shape` is what a Lens calls the numbers that a projection takes.
enum class Projection {
  kPerspective,
  kFisheye,      // Equidistant.
  kFieldOfView,  // Devernay and Faugeras 2001. `shape` is omega.
  kDivision,     // Fitzgibbon 2001. `shape` is k.
  kUnified,      // Khomutenko et al. 2016. `shape` is alpha and beta.
  kDual,         // OpenSfM's. `shape` is the perspective's share in a blend with the fisheye.
  kSpherical,    // Longitude and latitude.
  kUnknown,
};

struct CameraModel {
  std::string_view name;
  Projection projection = Projection::kUnknown;
  // A letter for each: f is both focal lengths, g the one along y, x and y the principal point, and
  // w and h a sphere's size. The others are the next number of the shape (s) or of a distortion:
  // radial (k), rational (d), tangential (p and q) or the prism's (u and v).
  std::string_view parameters;
  std::array<double, 2> first_shape{};
  bool radial_is_first = false;  // The other distortions then take its result.
};

// By COLMAP's ids, up to 4.2's last. 3.8 knows the first eleven.
inline constexpr auto kCameraModels = std::to_array<CameraModel>({
    {"SIMPLE_PINHOLE", Projection::kPerspective, "fxy"},
    {"PINHOLE", Projection::kPerspective, "fgxy"},
    {"SIMPLE_RADIAL", Projection::kPerspective, "fxyk"},
    {"RADIAL", Projection::kPerspective, "fxykk"},
    {"OPENCV", Projection::kPerspective, "fgxykkpq"},
    {"OPENCV_FISHEYE", Projection::kFisheye, "fgxykkkk"},
    {"FULL_OPENCV", Projection::kPerspective, "fgxykkpqkddd"},
    {"FOV", Projection::kFieldOfView, "fgxys", {0.01}},
    {"SIMPLE_RADIAL_FISHEYE", Projection::kFisheye, "fxyk"},
    {"RADIAL_FISHEYE", Projection::kFisheye, "fxykk"},
    {"THIN_PRISM_FISHEYE", Projection::kFisheye, "fgxykkpqkkuv"},
    {"RAD_TAN_THIN_PRISM_FISHEYE", Projection::kFisheye, "fgxykkkkkkqpuuvv", {}, true},
    {"SIMPLE_DIVISION", Projection::kDivision, "fxys"},
    {"DIVISION", Projection::kDivision, "fgxys"},
    {"SIMPLE_FISHEYE", Projection::kFisheye, "fxy"},
    {"FISHEYE", Projection::kFisheye, "fgxy"},
    {"EUCM", Projection::kUnified, "fgxyss", {0, 1}},
    {"EQUIRECTANGULAR", Projection::kSpherical, "wh"},
});

inline constexpr int kSimpleRadial = 2;

}  // namespace fovea::exports
