#include "fovea/image_testing/files.h"

namespace fovea::image {
namespace {

using namespace std::string_literals;
using ::testing::ElementsAre;

TEST(Png, GreyIsExact) {
  const testing::TestImage image = testing::Texture({37, 21});
  EXPECT_EQ(Grey(File(Png(image))), image.pixels);
}

TEST(Png, ColourIsWeighedAndAlphaIgnored) {
  EXPECT_THAT(Grey(File(Png({2, 1}, 8, 2, "\xFF\0\0\0\xFF\0"s))), ElementsAre(76, 150));
  EXPECT_THAT(Grey(File(Png({1, 1}, 8, 6, "\0\0\xFF\0"s))), ElementsAre(29));
  EXPECT_THAT(Grey(File(Png({2, 1}, 8, 4, "\x07\0\x09\x80"s))), ElementsAre(7, 9));
}

TEST(Png, PackedLevelsAndPalettesAreExpanded) {
  EXPECT_THAT(Grey(File(Png({3, 1}, 2, 0, "\x6C"))), ElementsAre(85, 170, 255));
  const std::string palette = PngChunk("PLTE", "\xFF\0\0\0\xFF\0"s);
  EXPECT_THAT(Grey(File(Png({3, 1}, 1, 3, "\xA0", palette))), ElementsAre(150, 76, 150));
  EXPECT_TRUE(IsRefused(File(Png({3, 1}, 1, 3, "\xA0")), Reason::kInvalidImage, "corrupt"));
}

TEST(Png, SixteenBitsKeepTheirPrecision) {
  const std::string png = Png({2, 1}, 16, 0, BigEndian(1000, 2) + BigEndian(65535, 2));
  EXPECT_THAT(DeepLevelsOf(DecodeOnHeap(File(png)).image), ElementsAre(1000.0F / 257, 255.0F));
}

TEST(Png, SixteenBitColourOfEightBitLevelsGivesWhatEightBitsGive) {
  const Levels samples = testing::Texture({300, 100}).pixels;
  std::string deep;
  for (const uint8_t sample : samples) deep += BigEndian(sample * 257, 2);
  EXPECT_EQ(Grey(File(Png({100, 100}, 16, 2, deep))),
            Grey(Raw(samples, {100, 100, 0, PixelFormat::kRgb8})));
}

TEST(Png, CutAnywhereInItsPixelsIsTruncated) {
  const std::string png = Png(testing::Texture({20, 10}), PngChunk("tEXt", "a\0b"s));
  for (size_t size = 4; size < png.find("IEND") - 8; ++size) {
    ASSERT_TRUE(IsRefused(File(png.substr(0, size)), Reason::kInvalidImage, "truncated")) << size;
  }
}

TEST(Png, WithAChangedByteIsCorrupt) {
  const std::string png = Png(testing::Texture({20, 10}));
  for (size_t at = png.find("IDAT") + 4; at < png.find("IEND") - 8; ++at) {
    std::string changed = png;
    changed[at] ^= 4;
    ASSERT_TRUE(IsRefused(File(changed), Reason::kInvalidImage, "PNG file is")) << at;
  }
}

TEST(Png, BrokenOrCountlessAncillaryChunksAreIgnored) {
  const testing::TestImage image = testing::Texture({20, 10});
  std::string chunks = PngChunk("iCCP", "not a profile");
  for (int i = 0; i < 5000; ++i) chunks += PngChunk("tEXt", "a\0b"s);
  EXPECT_EQ(Grey(File(Png(image, chunks))), image.pixels);
}

TEST(Orientation, AllEightAreAppliedAndInvalidOnesAreUpright) {
  const testing::TestImage image{{3, 2}, {1, 2, 3, 4, 5, 6}};
  const std::vector<Levels> shown = {image.pixels,       image.pixels,       {3, 2, 1, 6, 5, 4},
                                     {6, 5, 4, 3, 2, 1}, {4, 5, 6, 1, 2, 3}, {1, 4, 2, 5, 3, 6},
                                     {4, 1, 5, 2, 6, 3}, {6, 3, 5, 2, 4, 1}, {3, 6, 2, 5, 1, 4},
                                     image.pixels};
  for (int orientation = 0; orientation <= 9; ++orientation) {
    SCOPED_TRACE(orientation);
    const std::string chunk = PngChunk("eXIf", Exif(orientation));
    const std::string png = Png(image, chunk);
    const Decoded decoded = DecodeOnHeap(File(png));
    EXPECT_EQ(LevelsOf(decoded.image), shown[orientation]);
    EXPECT_EQ(decoded.exif_orientation, orientation % 9 == 0 ? 1 : orientation);
    EXPECT_EQ(decoded.image.size.width, decoded.exif_orientation >= 5 ? 2 : 3);
    EXPECT_EQ(Grey(File(Png(image, "", chunk))), shown[orientation]) << "after the pixels";
    EXPECT_EQ(LevelsOf(DecodeMask(File(png), {}, {}, AllocateOnHeap)), shown[orientation]);

    constexpr DecodeOptions kStored{.stored_pixels = true};
    EXPECT_EQ(LevelsOf(DecodeOnHeap(File(png), kStored).image), image.pixels);
    EXPECT_EQ(LevelsOf(DecodeMask(File(png), kStored, {}, AllocateOnHeap)), image.pixels);
  }
}

}  // namespace
}  // namespace fovea::image
