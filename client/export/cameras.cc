#include "fovea/export/cameras.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace fovea::exports {
namespace {

constexpr double kFilmDiagonalMm = 43.27;
constexpr double kGuessedFocalLengthInSides = 1.2;
// Of real cameras, from a drone's thermal one to an aerial survey's, and from the widest fisheye to
// the longest zoom.
constexpr std::array kSensorDiagonalsMm = {2.5, 150.0};
constexpr std::array kEquivalentFocalLengthsMm = {4.0, 3500.0};

bool IsWithin(double value, std::array<double, 2> range) {
  return value >= range[0] && value <= range[1];
}

// Programs that resize or turn an image often leave its tags alone. Another shape means a crop.
double ResizedBy(Size size, const Exif& exif) {
  const auto [noted_short, noted_long] = std::minmax(exif.noted_width, exif.noted_height);
  if (noted_short == 0) return 1;
  const double factor = std::max(size.width, size.height) / noted_long;
  return std::abs(factor * noted_short - std::min(size.width, size.height)) <= 1 ? factor : 1;
}

// 0 if it is unknown. Where the tags do not show that an image was resized, they imply a sensor
// that is too small.
double FocalLengthPx(Size size, const Exif& exif) {
  const double diagonal_px = std::hypot(size.width, size.height);
  if (IsWithin(exif.focal_35mm_equivalent, kEquivalentFocalLengthsMm)) {
    return exif.focal_35mm_equivalent / kFilmDiagonalMm * diagonal_px;
  }
  const double pixels_per_mm = exif.sensor_pixels_per_mm * ResizedBy(size, exif);
  const double focal_px = exif.focal_mm * pixels_per_mm;
  return IsWithin(focal_px / diagonal_px * kFilmDiagonalMm, kEquivalentFocalLengthsMm) &&
                 IsWithin(diagonal_px / pixels_per_mm, kSensorDiagonalsMm)
             ? focal_px
             : 0;
}

}  // namespace

Intrinsics FirstIntrinsics(const CameraSettings& settings, Size size, const Exif& exif) {
  if (!settings.parameters.empty()) return {settings.parameters, true};
  const CameraModel& model = kCameraModels.at(settings.model);
  if (model.projection == Projection::kSpherical) return {{1.0 * size.width, 1.0 * size.height}};

  const double known = FocalLengthPx(size, exif);
  const double guess = kGuessedFocalLengthInSides * std::max(size.width, size.height);
  const bool is_tagged =
      exif.focal_35mm_equivalent > 0 || exif.focal_mm * exif.sensor_pixels_per_mm > 0;
  Intrinsics intrinsics = {.focal_length_is_known = known > 0,
                           .exif_is_absurd = is_tagged && known == 0};
  size_t shapes = 0;
  for (const char letter : model.parameters) {
    double& value = intrinsics.parameters.emplace_back();
    if (letter == 'f' || letter == 'g') value = known > 0 ? known : guess;
    if (letter == 'x') value = size.width / 2.0;
    if (letter == 'y') value = size.height / 2.0;
    if (letter == 's') value = model.first_shape.at(shapes++);
  }
  return intrinsics;
}

std::optional<std::string> SharingKey(CameraMode mode, std::string_view name, Size size,
                                      const Exif& exif) {
  if (mode == CameraMode::kSingle) return "";
  if (mode == CameraMode::kPerFolder) return std::string(name.substr(0, name.rfind('/') + 1));
  if (mode == CameraMode::kPerImage || exif.make.empty() || exif.model.empty() ||
      (exif.focal_mm == 0 && exif.focal_35mm_equivalent == 0)) {
    return std::nullopt;
  }
  return fmt::format("{}\n{}\n{} {} {}x{}", exif.make, exif.model, exif.focal_mm,
                     exif.focal_35mm_equivalent, size.width, size.height);
}

}  // namespace fovea::exports
