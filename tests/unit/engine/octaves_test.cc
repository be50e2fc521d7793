#include "fovea/extract/octaves.h"

#include <gtest/gtest.h>

#include <string_view>

namespace fovea {
namespace {

constexpr Size kLarge = {2000, 1500};
constexpr Size kSmall = {600, 800};

ExtractOptions Preset(std::string_view name) {
  ExtractOptions options;
  ApplyPreset(name, options);
  return options;
}

struct Supplied {
  Keypoint keypoint;
  int32_t octave;
  std::optional<ExtractOptions> with;
};

Supplied Detected(int32_t octave, float size = 5, std::optional<ExtractOptions> with = {}) {
  return {{.size = size}, octave, std::move(with)};
}

bool OctavesApply(const Supplied& supplied, const ExtractOptions& options, Size image) {
  return fovea::OctavesApply({{&supplied.keypoint, 1}, {&supplied.octave, 1}}, supplied.with,
                             options, image);
}

TEST(Octaves, OfOrbApplyToTheSamePyramid) {
  const ExtractOptions orb = {OrbOptions()};
  EXPECT_TRUE(OctavesApply(Detected(2, 5, orb), {OrbOptions{.levels = 3, .wta_k = 3}}, kLarge));
  EXPECT_FALSE(OctavesApply(Detected(2, 5, orb), {OrbOptions{.scale_factor = 2}}, kLarge));
  EXPECT_TRUE(OctavesApply(Detected(2), orb, kLarge));
  EXPECT_FALSE(OctavesApply(Detected(0x201), orb, kLarge));  // SIFT's.
}

TEST(Octaves, OwnApplyOnlyToTheSameAlgorithmAndScaleSpace) {
  const Supplied own = Detected(0x200, 5, ExtractOptions());
  EXPECT_TRUE(OctavesApply(own, {SiftOptions{.root = true}}, kLarge));
  for (const SiftOptions& other :
       {SiftOptions{.layers = 4}, {.sigma = 2}, {.upsample = false}, {.octaves = 2}}) {
    EXPECT_FALSE(OctavesApply(own, {other}, kLarge));
  }
  EXPECT_FALSE(OctavesApply(own, {FreakOptions()}, kLarge));
  EXPECT_FALSE(OctavesApply(Detected(0x200, 5, ExtractOptions{FreakOptions()}), {}, kLarge));
}

TEST(Octaves, MaxSizeCountsOnlyWhereItShrinksTheImage) {
  for (const Supplied& supplied : {Detected(0x200), Detected(0x200, 5, ExtractOptions())}) {
    EXPECT_FALSE(OctavesApply(supplied, Preset("lightglue"), kLarge));
    EXPECT_TRUE(OctavesApply(supplied, Preset("lightglue"), kSmall));
  }
  EXPECT_TRUE(OctavesApply(Detected(0x200, 5, Preset("lightglue")), {.max_size = 1024}, kLarge));
}

TEST(Octaves, ForeignApplyOnlyIfPackedAsSiftPacksThem) {
  constexpr int32_t kUpsampledLayer2 = 0x8002FF;
  EXPECT_TRUE(OctavesApply(Detected(kUpsampledLayer2), {}, kLarge));
  EXPECT_FALSE(OctavesApply(Detected(kUpsampledLayer2), {FreakOptions()}, kLarge));
  for (const int32_t other : {0, 3, -1, 0x0900}) {
    EXPECT_FALSE(OctavesApply(Detected(other), {}, kLarge)) << other;
  }
}

TEST(Octaves, ForeignApplyToOtherLayersOnlyIfTheSizesFit) {
  constexpr int32_t kOctave1Layer3 = 0x800301;
  constexpr float kSizeWithDefaults = 12.8F;   // 2 * 1.6 * 2^(1 + 3/3)
  constexpr float kSizeWithFiveLayers = 9.7F;  // 2 * 1.6 * 2^(1 + 3/5)
  const ExtractOptions five = {SiftOptions{.layers = 5}};
  EXPECT_FALSE(OctavesApply(Detected(kOctave1Layer3, kSizeWithDefaults), five, kLarge));
  EXPECT_TRUE(OctavesApply(Detected(kOctave1Layer3, kSizeWithFiveLayers), five, kLarge));
}

}  // namespace
}  // namespace fovea
