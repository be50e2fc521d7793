// What to extract. Each option's default, range and help stand here, as option.h explains.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "fovea/core/features.h"
#include "fovea/core/option.h"

namespace fovea {

// What an algorithm's descriptors are. See DescriptorKind.
struct KindName {
  std::string_view base;
  std::vector<std::string> variants;
};

enum class SiftOrientationMethod { kOpenCv = 1, kLowe = 2 };

struct SiftOptions {
  static constexpr std::string_view kName = "sift";

  uint32_t layers = 3;
  double contrast_threshold = 0.04;
  double edge_threshold = 10;
  double sigma = 1.6;
  bool upsample = true;
  uint32_t octaves = 0;
  bool upright = false;
  uint32_t max_orientations = 0;
  SiftOrientationMethod orientation_method = SiftOrientationMethod::kOpenCv;
  bool root = false;
  DescriptorType descriptor_type = DescriptorType::kUint8;
  bool dsp = false;
  uint32_t dsp_scales = 10;
  double dsp_min_scale = 1.0 / 6;
  double dsp_max_scale = 3;
  bool affine = false;

  static void ForEach(auto& o, auto visit) {
    visit(o.layers, {"layers", "Layers in each octave", 1, 16});
    visit(o.contrast_threshold,
          {"contrast_threshold", "The least contrast; lower finds more", 0, 1});
    visit(o.edge_threshold, {"edge_threshold", "Higher keeps more points on edges", 1, 1e6});
    visit(o.sigma, {"sigma", "The blur of each octave's first level", 0.5, 8});
    visit(o.upsample, {"upsample", "Double the image's size first"});
    visit(o.octaves, {"octaves", "The most octaves; 0 is as many as fit", 0, 32});
    visit(o.upright, {"upright", "Compute no orientations"});
    visit(o.max_orientations,
          {"max_orientations", "The most keypoints at one point; 0 is all", 0, 18});
    visit(o.orientation_method,
          {"orientation_method", "Whose histogram to use", 1, 2, "opencv or lowe"});
    visit(o.root, {.name = "root", .help = "Compute RootSIFT descriptors", .describes = true});
    visit(o.descriptor_type,
          {"descriptor_type", "The descriptors' elements", 1, 2, "uint8 or float32", {}, true});
    visit(o.dsp, {.name = "dsp",
                  .help = "Pool each descriptor over several window sizes",
                  .describes = true});
    visit(o.dsp_scales, {"dsp_scales", "How many sizes are pooled", 1, 32, {}, {}, true});
    visit(o.dsp_min_scale,
          {"dsp_min_scale", "The least size, over the usual one", 0.05, 8, {}, {}, true});
    visit(o.dsp_max_scale,
          {"dsp_max_scale", "The greatest size, over the usual one", 0.05, 8, {}, {}, true});
    visit(o.affine, {.name = "affine",
                     .help = "Adapt each keypoint's shape to the slant of the surface",
                     .describes = true});
  }
  void Check() const;
  KindName kind() const;
  bool operator==(const SiftOptions&) const = default;
};

struct SurfOptions {
  static constexpr std::string_view kName = "surf";

  double hessian_threshold = 100;
  uint32_t octaves = 4;
  uint32_t layers = 3;
  bool extended = false;
  bool upright = false;

  static void ForEach(auto& o, auto visit) {
    visit(o.hessian_threshold,
          {"hessian_threshold", "The least response; lower finds more", 0, 1e9});
    visit(o.octaves, {"octaves", "The number of octaves", 1, 12});
    visit(o.layers, {"layers", "Layers in each octave", 1, 16});
    visit(o.extended,
          {.name = "extended", .help = "Compute 128 floats in place of 64", .describes = true});
    visit(o.upright, {"upright", "Compute no orientations"});
  }
  KindName kind() const;
  bool operator==(const SurfOptions&) const = default;
};

struct FastOptions {
  static constexpr std::string_view kName = "fast";

  uint32_t threshold = 20;
  uint32_t levels = 8;

  static void ForEach(auto& o, auto visit) {
    visit(o.threshold, {"threshold",
                        "The least contrast of a corner, in grey levels",
                        1,
                        254,
                        {},
                        "fast_threshold"});
    visit(o.levels, {"levels", "Levels of the pyramid", 1, 16, {}, "fast_levels"});
  }
  bool operator==(const FastOptions&) const = default;
};

struct FreakOptions {
  static constexpr std::string_view kName = "freak";

  double pattern_scale = 22;
  uint32_t octaves = 4;
  bool normalize_orientation = true;
  bool normalize_scale = true;
  std::vector<uint32_t> pairs;
  std::variant<FastOptions, SiftOptions, SurfOptions> detector;

  static void ForEach(auto& o, auto visit) {
    visit(o.detector, {"detector", "The detector, which takes its own flags"});
    visit(o.pattern_scale, {"pattern_scale", "The pattern's size in pixels", 1, 256});
    visit(o.octaves, {"octaves", "Octaves that the pattern's scales span", 1, 8});
    visit(o.normalize_orientation, {"normalize_orientation", "Turn the pattern with the keypoint"});
    visit(o.normalize_scale, {"normalize_scale", "Scale the pattern with the keypoint"});
    visit(o.pairs,
          {"pairs", "A text file of 512 pair numbers, in place of the trained pairs", 0, 902});
  }
  void Check() const;
  KindName kind() const;
  bool selects_by_level() const { return std::holds_alternative<FastOptions>(detector); }
  bool operator==(const FreakOptions&) const = default;
};

enum class OrbScore { kHarris = 1, kFast = 2 };

struct OrbOptions {
  static constexpr std::string_view kName = "orb";

  double scale_factor = 1.2;
  uint32_t levels = 8;
  uint32_t edge_threshold = 31;
  uint32_t first_level = 0;
  uint32_t wta_k = 2;
  OrbScore score_type = OrbScore::kHarris;
  uint32_t patch_size = 31;
  uint32_t fast_threshold = 20;

  static void ForEach(auto& o, auto visit) {
    visit(o.scale_factor,
          {"scale_factor", "The ratio of each level's size to the next one's", 1, 4});
    visit(o.levels, {"levels", "Levels of the pyramid", 1, 16});
    visit(o.edge_threshold, {"edge_threshold", "The border without keypoints, in pixels", 0, 4096});
    visit(o.first_level, {"first_level", "The level that has the image's own size", 0, 15});
    visit(o.wta_k, {"wta_k", "Points that each element of a descriptor compares", 2, 4});
    visit(o.score_type, {"score_type", "What ranks the corners", 1, 2, "harris or fast"});
    visit(o.patch_size, {"patch_size", "The side of the described patch, in pixels", 2, 255});
    visit(o.fast_threshold,
          {"fast_threshold", "The least contrast of a corner, in grey levels", 0, 254});
  }
  void Check() const;
  KindName kind() const;
  static bool selects_by_level() { return true; }
  bool operator==(const OrbOptions&) const = default;
};

using AlgorithmOptions = std::variant<SiftOptions, SurfOptions, FreakOptions, OrbOptions>;

// How an image becomes grey pixels. Decoders read these; an Extractor does not.
struct DecodeOptions {
  bool stored_pixels = false;
  bool stretch_contrast = false;

  bool operator==(const DecodeOptions&) const = default;
};

// Which features max_features keeps.
enum class SelectionMethod {
  kUsual = 0,  // The strongest; with FAST and ORB, the strongest of each level.
  kStrongest = 1,
  kLargest = 2,
  kResponseSize = 3,
  kEven = 4,
};

struct ExtractOptions {
  AlgorithmOptions algorithm;
  uint32_t max_features = 0;
  uint32_t min_features = 0;
  SelectionMethod selection = SelectionMethod::kUsual;
  bool one_per_pixel = false;
  uint32_t max_size = 0;
  bool detect_only = false;
  bool opencv_conventions = false;
  DecodeOptions decode;
  std::string preset;  // What ApplyPreset last applied, for the record. Setting it does nothing.

  static void ForEach(auto& o, auto visit) {
    visit(o.algorithm, {"algorithm", "The algorithm"});
    visit(o.preset, {.name = "preset",
                     .help = "Options for a purpose, which flags override",
                     .choices = "opencv, colmap, lightglue, opensfm or accurate"});
    visit(o.max_features, {"max_features", "The most features to keep; 0 keeps all"});
    visit(o.selection,
          {"selection", "Which to keep, if not the strongest (of each level, with FAST and ORB)", 0,
           4, "strongest, largest, response_size or even"});
    visit(o.min_features, {"min_features", "Lower the threshold until this many are found"});
    visit(o.one_per_pixel, {"one_per_pixel", "Keep only the strongest keypoint of each pixel"});
    visit(o.max_size,
          {"max_size", "Shrink the longer side to this many pixels first; 0 never does"});
    visit(o.detect_only, {"detect_only", "Compute no descriptors"});
    visit(o.opencv_conventions,
          {"opencv_conventions", "Keep OpenCV's quirks in positions, angles and ORB's count"});
    visit(o.decode.stored_pixels, {"stored_pixels", "Ignore EXIF orientation"});
    visit(o.decode.stretch_contrast,
          {"stretch_contrast", "Stretch grey levels over the full range"});
  }
  bool operator==(const ExtractOptions&) const = default;
};

// Such as "sift".
std::string_view NameOf(const AlgorithmOptions& algorithm);

// What the descriptors are, such as "SIFT" or "RootSIFT (DSP 0.5 to 2, affine)"; empty with
// detect_only. Two kinds may have one type and length, yet no meaningful distance between them.
// Files keep these names, so they never change.
std::string DescriptorKind(const ExtractOptions& options);

// The other algorithm whose detector this one uses, if it does.
std::optional<AlgorithmOptions> BorrowedDetector(const AlgorithmOptions& algorithm);

// Whether SelectionMethod::kUsual shares max_features among the levels of a pyramid.
bool SelectsByLevel(const AlgorithmOptions& algorithm);

// How many features min_features asks for, given that max_features may want fewer.
uint32_t LeastFeatures(const ExtractOptions& options);

// Throws Error(kInvalidOption), naming the first field that is out of range or NaN.
void Validate(const ExtractOptions& options);

std::span<const std::string_view> PresetNames();

// Sets the fields that the preset has a view on, for the algorithm already chosen in `options`. An
// empty name changes nothing; an unknown one throws Error(kInvalidOption).
void ApplyPreset(std::string_view name, ExtractOptions& options);

}  // namespace fovea
