#include "fovea/core/options.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "fovea/core/error.h"

namespace fovea {
namespace {

constexpr auto kPresetNames =
    std::to_array<std::string_view>({"opencv", "colmap", "lightglue", "opensfm", "accurate"});
constexpr size_t kFreakSelectedPairs = 512;
constexpr double kMostOrbEnlargement = 4;

}  // namespace

void SiftOptions::Check() const {
  if (dsp_min_scale <= dsp_max_scale) return;
  throw Error(Reason::kInvalidOption,
              fmt::format("sift.dsp_min_scale is {}; it must not exceed sift.dsp_max_scale, {}",
                          dsp_min_scale, dsp_max_scale));
}

void FreakOptions::Check() const {
  if (pairs.empty() || pairs.size() == kFreakSelectedPairs) return;
  throw Error(
      Reason::kInvalidOption,
      fmt::format("freak.pairs has {} entries; give exactly {}, or none for the trained pairs",
                  pairs.size(), kFreakSelectedPairs));
}

void OrbOptions::Check() const {
  if (scale_factor == 1 && levels > 1) {
    throw Error(Reason::kInvalidOption,
                "orb.scale_factor is 1, so every level would be the same; set orb.levels to 1");
  }
  const double enlargement = std::pow(scale_factor, first_level);
  if (enlargement <= kMostOrbEnlargement) return;
  throw Error(Reason::kInvalidOption,
              fmt::format("orb.first_level is {}, which would enlarge the image {:.3g} times; the "
                          "most is {}",
                          first_level, enlargement, kMostOrbEnlargement));
}

std::string_view NameOf(const AlgorithmOptions& algorithm) {
  return std::visit([](const auto& options) { return options.kName; }, algorithm);
}

std::optional<AlgorithmOptions> BorrowedDetector(const AlgorithmOptions& algorithm) {
  const auto* freak = std::get_if<FreakOptions>(&algorithm);
  if (freak == nullptr) return std::nullopt;
  if (const auto* surf = std::get_if<SurfOptions>(&freak->detector)) return *surf;
  if (const auto* sift = std::get_if<SiftOptions>(&freak->detector)) {
    SiftOptions upright = *sift;
    upright.upright = true;  // FREAK finds its own angle, so SIFT's would only repeat a point.
    upright.dsp = false;
    upright.affine = false;
    return upright;
  }
  return std::nullopt;
}

uint32_t LeastFeatures(const ExtractOptions& options) {
  return options.max_features == 0 ? options.min_features
                                   : std::min(options.min_features, options.max_features);
}

bool SelectsByLevel(const AlgorithmOptions& algorithm) {
  return std::visit(
      [](const auto& options) {
        if constexpr (requires { options.selects_by_level(); }) {
          return options.selects_by_level();
        } else {
          return false;
        }
      },
      algorithm);
}

void Validate(const ExtractOptions& options) { CheckFields(options); }

std::span<const std::string_view> PresetNames() { return kPresetNames; }

void ApplyPreset(std::string_view name, ExtractOptions& options) {
  SiftOptions unused;
  SiftOptions* chosen = std::get_if<SiftOptions>(&options.algorithm);
  SiftOptions& sift = chosen != nullptr ? *chosen : unused;
  if (name == "opencv") {
    options.opencv_conventions = true;
  } else if (name == "colmap") {
    options.max_size = 3200;
    options.max_features = 12'000;  // What COLMAP's soft limit of 8192 comes to.
    options.decode.stored_pixels = true;
    sift.contrast_threshold = 0.02;
    sift.max_orientations = 2;
    sift.root = true;
  } else if (name == "lightglue") {
    options.max_size = 1024;
    options.max_features = 4096;
    options.one_per_pixel = true;
    sift.contrast_threshold = 0.0067;  // LightGlue's own, at which photographs reach the limit.
    sift.root = true;
  } else if (name == "opensfm") {
    options.max_size = 2048;
    options.min_features = 4000;
    sift.root = true;
  } else if (name == "accurate") {
    options.max_features = 12'000;  // The threshold is low, so that selection has a choice.
    options.selection = SelectionMethod::kResponseSize;
    sift.layers = 5;
    sift.sigma = 2;
    sift.contrast_threshold = 0.01;
    sift.edge_threshold = 14;
    sift.orientation_method = SiftOrientationMethod::kLowe;
    sift.root = true;
    sift.affine = true;
    sift.dsp = true;
    sift.dsp_scales = 5;  // Wider windows gain on blur, but lose on texture and in depth.
    sift.dsp_min_scale = 0.5;
    sift.dsp_max_scale = 2;
  } else if (!name.empty()) {
    throw Error(Reason::kInvalidOption,
                fmt::format("there is no preset \"{:.64}\"; choose from: {}", name,
                            fmt::join(kPresetNames, ", ")));
  }
  if (!name.empty()) options.preset = name;
}

}  // namespace fovea
