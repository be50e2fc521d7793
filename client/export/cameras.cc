#include "fovea/export/cameras.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace fovea::exports {
namespace {

constexpr double kFilmDiagonalMm = 43.27;
constexpr double kGuessedFocalLengthInSides = 1.2;

constexpr auto kModels = std::to_array<CameraModel>({
    {"SIMPLE_PINHOLE", 0, 1, 3},
    {"PINHOLE", 1, 2, 4},
    kSimpleRadial,
    {"RADIAL", 3, 1, 5},
    {"OPENCV", 4, 2, 8},
    {"OPENCV_FISHEYE", 5, 2, 8},
    {"FULL_OPENCV", 6, 2, 12},
    {"FOV", 7, 2, 5, 0.01},
    {"SIMPLE_RADIAL_FISHEYE", 8, 1, 4},
    {"RADIAL_FISHEYE", 9, 1, 5},
    {"THIN_PRISM_FISHEYE", 10, 2, 12},
});

// Programs that resize an image often leave its tags alone. Another shape means a crop instead.
double ResizedBy(Size size, const Exif& exif) {
  if (exif.noted_width == 0 || exif.noted_height == 0) return 1;
  const double factor = size.width / exif.noted_width;
  return std::abs(factor * exif.noted_height - size.height) <= 1 ? factor : 1;
}

// 0 if it is unknown.
double FocalLengthPx(Size size, const Exif& exif) {
  if (exif.focal_35mm_equivalent > 0) {
    return exif.focal_35mm_equivalent / kFilmDiagonalMm * std::hypot(size.width, size.height);
  }
  return exif.focal_mm * exif.sensor_pixels_per_mm * ResizedBy(size, exif);
}

}  // namespace

std::span<const CameraModel> CameraModels() { return kModels; }

Intrinsics FirstIntrinsics(const CameraSettings& settings, Size size, const Exif& exif) {
  if (!settings.parameters.empty()) return {settings.parameters, true};
  const double known = FocalLengthPx(size, exif);
  const double guess = kGuessedFocalLengthInSides * std::max(size.width, size.height);
  std::vector<double> parameters(settings.model.focal_lengths, known > 0 ? known : guess);
  parameters.push_back(size.width / 2.0);
  parameters.push_back(size.height / 2.0);
  parameters.resize(settings.model.parameters, settings.model.first_distortion);
  return {parameters, known > 0};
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
