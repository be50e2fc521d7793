#include "fovea/core/options.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "fovea/core/error.h"

namespace fovea {
namespace {

constexpr auto kPresetNames =
    std::to_array<std::string_view>({"opencv", "colmap", "lightglue", "opensfm", "accurate"});
constexpr size_t kFreakSelectedPairs = 512;
constexpr uint32_t kFreakAllPairs = 903;

void CheckRange(std::string_view field, double value, double least, double most) {
  if (value >= least && value <= most) return;  // NaN fails both.
  throw Error(Reason::kInvalidOption,
              fmt::format("{} is {}; it must be from {} to {}", field, value, least, most));
}

void Check(const SiftOptions& sift) {
  CheckRange("sift.layers", sift.layers, 1, 16);
  CheckRange("sift.contrast_threshold", sift.contrast_threshold, 0, 1);
  CheckRange("sift.edge_threshold", sift.edge_threshold, 1, 1e6);
  CheckRange("sift.sigma", sift.sigma, 0.5, 8);
  CheckRange("sift.octaves", sift.octaves, 0, 32);
  CheckRange("sift.max_orientations", sift.max_orientations, 0, 18);
  CheckRange("sift.dsp_scales", sift.dsp_scales, 1, 32);
  CheckRange("sift.dsp_max_scale", sift.dsp_max_scale, 0.05, 8);
  CheckRange("sift.dsp_min_scale", sift.dsp_min_scale, 0.05, 8);
  if (sift.dsp_min_scale > sift.dsp_max_scale) {
    throw Error(Reason::kInvalidOption,
                fmt::format("sift.dsp_min_scale is {}; it must not exceed sift.dsp_max_scale, {}",
                            sift.dsp_min_scale, sift.dsp_max_scale));
  }
  if (sift.orientation_method != SiftOrientationMethod::kOpenCv &&
      sift.orientation_method != SiftOrientationMethod::kLowe) {
    throw Error(Reason::kInvalidOption, "sift.orientation_method must be opencv or lowe");
  }
  if (sift.descriptor_type != DescriptorType::kUint8 &&
      sift.descriptor_type != DescriptorType::kFloat32) {
    throw Error(Reason::kInvalidOption, "sift.descriptor_type must be uint8 or float32");
  }
}

void Check(const SurfOptions& surf) {
  CheckRange("surf.hessian_threshold", surf.hessian_threshold, 0, 1e9);
  CheckRange("surf.octaves", surf.octaves, 1, 12);
  CheckRange("surf.layers", surf.layers, 1, 16);
}

void Check(const FastOptions& fast) {
  CheckRange("fast.threshold", fast.threshold, 1, 254);
  CheckRange("fast.levels", fast.levels, 1, 16);
}

void Check(const FreakOptions& freak) {
  CheckRange("freak.pattern_scale", freak.pattern_scale, 1, 256);
  CheckRange("freak.octaves", freak.octaves, 1, 8);
  if (!freak.pairs.empty() && freak.pairs.size() != kFreakSelectedPairs) {
    throw Error(
        Reason::kInvalidOption,
        fmt::format("freak.pairs has {} entries; give exactly {}, or none for the trained pairs",
                    freak.pairs.size(), kFreakSelectedPairs));
  }
  for (const uint32_t pair : freak.pairs) {
    CheckRange("an entry of freak.pairs", pair, 0, kFreakAllPairs - 1);
  }
  std::visit([](const auto& detector) { Check(detector); }, freak.detector);
}

}  // namespace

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

void Validate(const ExtractOptions& options) {
  if (options.selection < SelectionMethod::kUsual || options.selection > SelectionMethod::kEven) {
    throw Error(Reason::kInvalidOption,
                "selection must be strongest, largest, response_size or even");
  }
  std::visit([](const auto& algorithm) { Check(algorithm); }, options.algorithm);
}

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
