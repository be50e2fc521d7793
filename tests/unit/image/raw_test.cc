#include "fovea/image_testing/files.h"

namespace fovea::image {
namespace {

using ::testing::ElementsAre;
using enum PixelFormat;

TEST(Raw, ColourIsWeighedAsCvtColorDoes) {
  const Levels rgba = testing::Texture({4 * 67, 5}).pixels;
  Levels rgb;
  Levels from_rgb;
  Levels from_bgr;
  for (size_t i = 0; i < rgba.size(); i += 4) {
    rgb.insert(rgb.end(), {rgba[i], rgba[i + 1], rgba[i + 2]});
    from_rgb.push_back((9798 * rgba[i] + 19235 * rgba[i + 1] + 3735 * rgba[i + 2] + 16384) >> 15);
    from_bgr.push_back((3735 * rgba[i] + 19235 * rgba[i + 1] + 9798 * rgba[i + 2] + 16384) >> 15);
  }
  EXPECT_EQ(Grey(Raw(rgb, {67, 5, 0, kRgb8})), from_rgb);
  EXPECT_EQ(Grey(Raw(rgb, {67, 5, 0, kBgr8})), from_bgr);
  EXPECT_EQ(Grey(Raw(rgba, {67, 5, 0, kRgba8})), from_rgb);
  EXPECT_EQ(Grey(Raw(rgba, {67, 5, 0, kBgra8})), from_bgr);
}

TEST(Raw, PaddingIsSkippedAndTheLastRowsIsOptional) {
  EXPECT_THAT(Grey(Raw(Levels{1, 2, 9, 3, 4, 9}, {2, 2, 3})), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(Grey(Raw(Levels{1, 2, 9, 3, 4}, {2, 2, 3})), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(Grey(Raw(Levels{5, 5, 9, 7, 7}, {1, 2, 3, kGray16})), ElementsAre(5, 7));
}

TEST(Raw, PixelsThatDoNotFitTheirLayoutAreRefused) {
  constexpr Reason kReason = Reason::kInvalidImage;
  const Levels six(6);
  EXPECT_TRUE(IsRefused(Raw(six, {2, 1, 2, kRgb8}), kReason, "stride of 2 bytes is less than"));
  EXPECT_TRUE(IsRefused(Raw(six, {3, 2, 4}), kReason, "do not fit"));
  EXPECT_TRUE(IsRefused(Raw(six, {2, 2}), kReason, "do not fit"));
  EXPECT_TRUE(IsRefused(Raw(six, {2, 3, (uint64_t{1} << 63) + 2}), kReason, "do not fit"));
  EXPECT_TRUE(IsRefused(Raw(six, {0, 6}), kReason, "no pixels"));
  EXPECT_TRUE(IsRefused(Raw(six, {3, 2, 0, PixelFormat{}}), kReason, "pixel format"));
  EXPECT_TRUE(IsRefused(Raw(six, {65000, 65000}), Reason::kLimitExceeded, "65000x65000"));
}

TEST(Raw, FloatsGiveWhatTheIntegersTheyWereMadeFromGive) {
  for (const int white : {255, 65535}) {
    std::vector<uint16_t> integers;
    std::vector<float> floats;
    for (int level = 0; level <= white; ++level) {
      integers.push_back(level * (65535 / white));
      floats.push_back(static_cast<float>(level) * (1.0F / static_cast<float>(white)));
    }
    const uint32_t width = white + 1;
    const GreyImage expected = DecodeOnHeap(Raw(integers, {width, 1, 0, kGray16})).image;
    const GreyImage actual = DecodeOnHeap(Raw(floats, {width, 1, 0, kGrayFloat32})).image;
    if (white == 255) {
      EXPECT_EQ(LevelsOf(actual), LevelsOf(expected));
    } else {
      EXPECT_EQ(DeepLevelsOf(actual), DeepLevelsOf(expected));
    }
  }
}

TEST(Mask, IsZeroOnlyWhereTheSourceIsBlack) {
  const auto mask = [](const Source& source) {
    return LevelsOf(DecodeMask(source, {.stretch_contrast = true}, {}, AllocateOnHeap));
  };
  const auto black_then_lit = ElementsAre(0, ::testing::Gt(0));
  EXPECT_THAT(mask(Raw(Levels{0, 0, 0, 255, 0, 0, 1, 0}, {2, 1, 0, kRgba8})), black_then_lit);
  EXPECT_THAT(mask(Raw(std::vector<uint16_t>{0, 1}, {2, 1, 0, kGray16})), black_then_lit);
  EXPECT_THAT(mask(Raw(std::vector{0.0F, 1e-9F}, {2, 1, 0, kGrayFloat32})), black_then_lit);
  EXPECT_THAT(mask(Raw(Levels{1, 2}, {2, 1})), ::testing::Each(::testing::Gt(0)));
}

TEST(Mask, ThatCannotBeReadIsBlamed) {
  EXPECT_THAT([] { DecodeMask(File(""), {}, {}, AllocateOnHeap); },
              ::testing::Throws<Error>(::testing::Property(&Error::reason, Reason::kInvalidMask)));
}

TEST(Formats, WhatIsNoImageIsNamed) {
  constexpr Reason kReason = Reason::kUnsupportedFormat;
  EXPECT_TRUE(IsRefused(File(""), Reason::kInvalidImage, "empty"));
  EXPECT_TRUE(IsRefused(File("\n<!DOCTYPE HTML><title>404</title>"), kReason, "an HTML page"));
  EXPECT_TRUE(IsRefused(File("GIF89a"), kReason, "a GIF image"));
  EXPECT_TRUE(IsRefused(File("/photos/a.jpg"), kReason, "is text"));
  EXPECT_TRUE(IsRefused(File("\x01\x02\xFE"), kReason, "01 02 fe"));
}

}  // namespace
}  // namespace fovea::image
