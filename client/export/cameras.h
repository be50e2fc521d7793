// COLMAP's cameras: their first parameters, and which images share one.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fovea/core/image.h"
#include "fovea/export/camera_models.h"
#include "fovea/export/exif.h"

namespace fovea::exports {

enum class CameraMode { kAuto, kSingle, kPerFolder, kPerImage };

struct CameraSettings {
  CameraMode mode = CameraMode::kAuto;
  int64_t model = kSimpleRadial;
  std::vector<double> parameters;  // Of every camera; empty to estimate each.
  std::optional<int64_t> id;       // A camera in the database, in place of all the above.
};

struct Intrinsics {
  std::vector<double> parameters;
  bool focal_length_is_known = false;
  bool exif_is_absurd = false;  // It gives a focal length that no camera has.
};

Intrinsics FirstIntrinsics(const CameraSettings& settings, Size size, const Exif& exif);

// Images with the same key share a camera. One without a key has its own.
std::optional<std::string> SharingKey(CameraMode mode, std::string_view name, Size size,
                                      const Exif& exif);

}  // namespace fovea::exports
