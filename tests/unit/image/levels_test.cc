#include <limits>

#include "fovea/image_testing/files.h"

namespace fovea::image {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using enum PixelFormat;

constexpr DecodeOptions kStretch{.stretch_contrast = true};

TEST(Levels, TwelveBitsInSixteenGetAWarningUnlessStretched) {
  const std::vector<uint16_t> samples = {0, 1365, 4095};
  const Source source = Raw(samples, {3, 1, 0, kGray16});
  EXPECT_THAT(DecodeOnHeap(source).warnings, ElementsAre(HasSubstr("only 6.2% of its range")));
  const Decoded stretched = DecodeOnHeap(source, kStretch);
  EXPECT_THAT(stretched.warnings, IsEmpty());
  EXPECT_THAT(DeepLevelsOf(stretched.image), ElementsAre(0, ::testing::FloatEq(85), 255));
}

TEST(Levels, EightBitsAreStretchedToWholeLevels) {
  const Levels samples = {100, 101, 107};
  EXPECT_THAT(LevelsOf(DecodeOnHeap(Raw(samples, {3, 1}), kStretch).image),
              ElementsAre(0, 36, 255));
}

TEST(Levels, StuckPixelsHideNeitherTheWarningNorThePicture) {
  std::vector<uint16_t> samples(size_t{200} * 100, 7000);
  std::fill_n(samples.begin(), 5000, 7100);
  samples[1] = 65535;
  samples[2] = 0;
  const Source source = Raw(samples, {200, 100, 0, kGray16});
  EXPECT_THAT(DecodeOnHeap(source).warnings, ElementsAre(HasSubstr("stretch_contrast")));
  const std::vector<float> levels = DeepLevelsOf(DecodeOnHeap(source, kStretch).image);
  EXPECT_EQ(levels.front(), 255);
  EXPECT_EQ(levels.back(), 0);
}

TEST(Levels, OneSpotOnAFlatGroundIsAPicture) {
  Levels samples(size_t{200} * 100, 10);
  samples[1] = 90;
  EXPECT_THAT(DecodeOnHeap(Raw(samples, {200, 100})).warnings, IsEmpty());
  EXPECT_EQ(LevelsOf(DecodeOnHeap(Raw(samples, {200, 100}), kStretch).image)[1], 255);
}

TEST(Levels, BlankImageStaysBlankAndIsCalledSo) {
  const Levels samples(12, 77);
  const Decoded decoded = DecodeOnHeap(Raw(samples, {4, 3}), kStretch);
  EXPECT_EQ(LevelsOf(decoded.image), samples);
  EXPECT_THAT(decoded.warnings, ElementsAre(HasSubstr("blank")));
}

TEST(Levels, FloatsEndUpFiniteAndInRangeWithAWarning) {
  using Float = std::numeric_limits<float>;
  const std::vector<float> samples = {Float::quiet_NaN(), Float::infinity(), -2, 0.5, 8};
  const Source source = Raw(samples, {5, 1, 0, kGrayFloat32});
  const Decoded clipped = DecodeOnHeap(source);
  const auto filled = ::testing::AllOf(::testing::Ge(0), ::testing::Le(255));
  EXPECT_THAT(DeepLevelsOf(clipped.image), ElementsAre(filled, 255, 0, 127.5, 255));
  EXPECT_THAT(clipped.warnings, ElementsAre(HasSubstr("1 of 5 pixels are NaN"),
                                            HasSubstr("3 of 5 pixels lie beyond")));
  const Decoded stretched = DecodeOnHeap(source, kStretch);
  EXPECT_THAT(DeepLevelsOf(stretched.image), ElementsAre(filled, 255, 0, 63.75, 255));
  EXPECT_THAT(LevelsOf(stretched.mask.value_or(GreyImage())), ElementsAre(0, 255, 255, 255, 255));
  EXPECT_THAT(stretched.warnings, ElementsAre(HasSubstr("NaN")));
}

}  // namespace
}  // namespace fovea::image
