// What to extract. proto/fovea/v1/options.proto explains each field and gives its range.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "fovea/core/features.h"

namespace fovea {

// The values are those of fovea.v1.SiftOrientationMethod.
enum class SiftOrientationMethod { kOpenCv = 1, kLowe = 2 };

struct SiftOptions {
  static constexpr std::string_view kName = "sift";

  uint32_t layers = 3;               // Layers an octave.
  double contrast_threshold = 0.04;  // The least contrast times `layers`, with white as 1.
  double edge_threshold = 10;        // The greatest ratio of principal curvatures.
  double sigma = 1.6;                // Blur of each octave's first level, in its pixels.
  bool upsample = true;              // Double the image's size first.
  uint32_t octaves = 0;              // The most octaves; 0 is as many as fit.
  bool upright = false;              // Every angle is 0.
  uint32_t max_orientations = 0;     // The most keypoints at one point; 0 is every peak.
  SiftOrientationMethod orientation_method = SiftOrientationMethod::kOpenCv;
  bool root = false;  // RootSIFT.
  DescriptorType descriptor_type = DescriptorType::kUint8;
  bool dsp = false;                // Domain-size pooling.
  uint32_t dsp_scales = 10;        // Window sizes that it pools.
  double dsp_min_scale = 1.0 / 6;  // Their range, as multiples of the usual window.
  double dsp_max_scale = 3;
  bool affine = false;  // Affine shape adaptation.

  bool operator==(const SiftOptions&) const = default;
};

struct SurfOptions {
  static constexpr std::string_view kName = "surf";

  double hessian_threshold = 100;  // The least determinant of the Hessian.
  uint32_t octaves = 4;
  uint32_t layers = 3;    // Layers an octave.
  bool extended = false;  // 128 floats in place of 64.
  bool upright = false;   // Every angle is 270.

  bool operator==(const SurfOptions&) const = default;
};

struct FastOptions {
  static constexpr std::string_view kName = "fast";

  uint32_t threshold = 20;  // The least difference between a corner and its arc, in grey levels.
  uint32_t levels = 8;      // Each is 1.2 times smaller than the last.

  bool operator==(const FastOptions&) const = default;
};

struct FreakOptions {
  static constexpr std::string_view kName = "freak";

  double pattern_scale = 22;  // The pattern's size in pixels at the smallest scale.
  uint32_t octaves = 4;       // What the pattern's 64 scales span.
  bool normalize_orientation = true;
  bool normalize_scale = true;
  std::vector<uint32_t> pairs;  // 512 of the 903 pairs, or empty for the trained ones.
  std::variant<FastOptions, SiftOptions, SurfOptions> detector;

  bool operator==(const FreakOptions&) const = default;
};

using AlgorithmOptions = std::variant<SiftOptions, SurfOptions, FreakOptions>;

// How an image becomes grey pixels. Decoders read these; an Extractor does not.
struct DecodeOptions {
  bool stored_pixels = false;     // Ignore EXIF orientation.
  bool stretch_contrast = false;  // Stretch grey levels over the full range.

  bool operator==(const DecodeOptions&) const = default;
};

// Which features max_features keeps. The values are those of fovea.v1.Selection.
enum class SelectionMethod {
  kUsual = 0,  // The strongest; with FAST, the strongest of each level.
  kStrongest = 1,
  kLargest = 2,
  kResponseSize = 3,
  kEven = 4,
};

struct ExtractOptions {
  AlgorithmOptions algorithm;
  uint32_t max_features = 0;  // Keep this many; 0 keeps all.
  uint32_t min_features = 0;  // Lower the detector's threshold until it finds this many.
  SelectionMethod selection = SelectionMethod::kUsual;
  bool one_per_pixel = false;  // Keep only the strongest keypoint of each pixel.
  uint32_t max_size = 0;       // Shrink the image to this longer side first; 0 never does.
  bool detect_only = false;
  bool opencv_conventions = false;  // SIFT's 0.25 px bias, and FREAK's signed angles.
  DecodeOptions decode;
  std::string preset;  // What ApplyPreset last applied, for the record. Setting it does nothing.

  bool operator==(const ExtractOptions&) const = default;
};

// "sift", "surf" or "freak".
std::string_view NameOf(const AlgorithmOptions& algorithm);

// What the descriptors are, such as "SIFT" or "RootSIFT (DSP 0.5 to 2, affine)"; empty with
// detect_only. Two kinds may have one type and length, yet no meaningful distance between them.
// Files keep these names, so they never change.
std::string DescriptorKind(const ExtractOptions& options);

// The other algorithm whose detector this one uses, if it does.
std::optional<AlgorithmOptions> BorrowedDetector(const AlgorithmOptions& algorithm);

// How many features min_features asks for, given that max_features may want fewer.
uint32_t LeastFeatures(const ExtractOptions& options);

// Throws Error(kInvalidOption), naming the first field that is out of range or NaN.
void Validate(const ExtractOptions& options);

std::span<const std::string_view> PresetNames();

// Sets the fields that the preset has a view on, for the algorithm already chosen in `options`. An
// empty name changes nothing; an unknown one throws Error(kInvalidOption).
void ApplyPreset(std::string_view name, ExtractOptions& options);

}  // namespace fovea
