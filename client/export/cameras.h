// COLMAP's cameras: their first parameters, and which images share one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fovea/core/image.h"
#include "fovea/export/exif.h"

namespace fovea::exports {

// The parameters are one or two focal lengths, the principal point, and then distortion.
struct CameraModel {
  std::string_view name;
  int id = 0;
  size_t focal_lengths = 1;
  size_t parameters = 0;
  double first_distortion = 0;
};

inline constexpr CameraModel kSimpleRadial = {"SIMPLE_RADIAL", 2, 1, 4};

// Those that every COLMAP since 3.8 knows.
std::span<const CameraModel> CameraModels();

enum class CameraMode { kAuto, kSingle, kPerFolder, kPerImage };

struct CameraSettings {
  CameraMode mode = CameraMode::kAuto;
  CameraModel model = kSimpleRadial;
  std::vector<double> parameters;  // Of every camera; empty to estimate each.
  std::optional<int64_t> id;       // A camera in the database, in place of all the above.
};

struct Intrinsics {
  std::vector<double> parameters;
  bool focal_length_is_known = false;
};

Intrinsics FirstIntrinsics(const CameraSettings& settings, Size size, const Exif& exif);

// Images with the same key share a camera. One without a key has its own.
std::optional<std::string> SharingKey(CameraMode mode, std::string_view name, Size size,
                                      const Exif& exif);

}  // namespace fovea::exports
