#include "fovea/image/colour.h"
#include "fovea/image_testing/files.h"

namespace fovea::image {
namespace {

using namespace std::string_literals;

constexpr Size kSize{37, 21};
const std::array kStyles = {JpegStyle{}, JpegStyle{.progressive = true},
                            JpegStyle{.arithmetic = true}, JpegStyle{.restart_interval = 1}};

std::string Photo(const JpegStyle& style = {}) { return Jpeg(testing::Texture(kSize), style); }

// Overwrites bytes of the frame header: marker, length, precision, height, width.
std::string WithFrame(size_t offset, const std::string& bytes) {
  std::string jpeg = Photo();
  return jpeg.replace(jpeg.find("\xFF\xC0") + offset, bytes.size(), bytes);
}

TEST(Jpeg, GivesTheLumaInEveryCoding) {
  const Levels original = testing::Texture(kSize).pixels;
  const Levels baseline = Grey(File(Photo()));
  ASSERT_EQ(baseline.size(), original.size());
  for (size_t i = 0; i < original.size(); ++i) ASSERT_NEAR(baseline[i], original[i], 1);
  for (const JpegStyle& style : kStyles) EXPECT_EQ(Grey(File(Photo(style))), baseline);
}

TEST(Jpeg, IsDecodedIntoTheCallersOneBlock) {
  std::vector<HostBlock> blocks;
  const Decoded decoded = Decode(File(Photo()), {}, {}, [&](size_t bytes) {
    EXPECT_EQ(bytes, kSize.pixels());
    return blocks.emplace_back(AllocateOnHeap(bytes));
  });
  EXPECT_THAT(blocks, ::testing::ElementsAre(decoded.image.pixels));
  EXPECT_THAT(decoded.warnings, ::testing::IsEmpty());
}

TEST(Jpeg, IsReducedAsFarAsMaxSizeAllows) {
  const std::string jpeg = Photo();
  const size_t full_bytes = Probe(File(jpeg), {}, {}).decode_bytes;
  for (const auto& [max_size, size] : std::vector<std::pair<uint32_t, Size>>{{UINT32_MAX, kSize},
                                                                             {19, kSize},
                                                                             {18, {19, 11}},
                                                                             {10, {19, 11}},
                                                                             {9, {10, 6}},
                                                                             {1, {5, 3}}}) {
    const Decoded decoded = Decode(File(jpeg), {}, {}, AllocateOnHeap, max_size);
    EXPECT_EQ(decoded.image.size, size) << max_size;
    EXPECT_EQ(decoded.reduction.has_value(), size != kSize);
    const Header header = Probe(File(jpeg), {}, {}, max_size);
    EXPECT_EQ(header.size, kSize);
    EXPECT_EQ(full_bytes - header.decode_bytes, kSize.pixels() - size.pixels());
  }
  EXPECT_FALSE(Decode(File(jpeg), {.stretch_contrast = true}, {}, AllocateOnHeap, 9).reduction);
}

TEST(Jpeg, ReducedPixelsAreTheMeansOfTheirSquaresInEveryOrientation) {
  for (int orientation = 1; orientation <= 8; ++orientation) {
    const std::string jpeg = WithExif(Photo(kStyles[orientation % 4]), Exif(orientation));
    const Levels full = Grey(File(jpeg));
    for (const uint32_t max_size : {18, 9, 4}) {
      const Decoded decoded = Decode(File(jpeg), {}, {}, AllocateOnHeap, max_size);
      const auto [size, factor, left, top] = decoded.reduction.value();
      const Levels reduced = LevelsOf(decoded.image);
      for (int y = top > 0 ? 1 : 0; (y + 1) * factor - top <= size.height; ++y) {
        for (int x = left > 0 ? 1 : 0; (x + 1) * factor - left <= size.width; ++x) {
          double sum = 0;
          for (int i = 0; i < factor * factor; ++i) {
            sum +=
                full[(y * factor - top + i / factor) * size.width + x * factor - left + i % factor];
          }
          ASSERT_NEAR(reduced[y * decoded.image.size.width + x], sum / (factor * factor), 1)
              << orientation << " " << factor;
        }
      }
    }
  }
}

TEST(Jpeg, GivesColoursAsViewedOrAsStored) {
  const std::string jpeg = WithExif(Photo(), Exif(6));
  EXPECT_EQ(DecodeColour(File(jpeg)).size, (Size{kSize.height, kSize.width}));
  EXPECT_EQ(DecodeColour(File(jpeg), {.stored_pixels = true}).pixels,
            DecodeColour(File(Photo())).pixels);
}

TEST(Jpeg, CutAnywhereBeforeItsEndMarkerIsTruncated) {
  for (const JpegStyle& style : kStyles) {
    const std::string jpeg = WithExif(Photo(style), Exif(1));
    for (size_t size = 3; size < jpeg.size() - 2; ++size) {
      ASSERT_TRUE(IsRefused(File(jpeg.substr(0, size)), Reason::kInvalidImage, "truncated"))
          << size;
    }
  }
}

TEST(Jpeg, WithAHoleInItsPixelsIsRefused) {
  std::string jpeg = Photo();
  jpeg.erase(jpeg.size() - 200, 198);
  EXPECT_TRUE(IsRefused(File(jpeg), Reason::kInvalidImage, "truncated or damaged"));
}

TEST(Jpeg, HarmlessFlawsAreIgnored) {
  const std::string jpeg = Photo();
  const Levels expected = Grey(File(jpeg));
  EXPECT_EQ(Grey(File(jpeg + "a video, as phones append")), expected);
  EXPECT_EQ(Grey(File(jpeg.substr(0, jpeg.size() - 2))), expected) << "no end marker";
  EXPECT_EQ(Grey(File(std::string(jpeg).insert(jpeg.find("\xFF\xDB"), "stray"))), expected);
  EXPECT_EQ(Grey(File(std::string(jpeg).replace(jpeg.find("JFIF") + 5, 1, "\x02"))), expected);
  std::string zeroed_scan_parameters = jpeg;
  zeroed_scan_parameters[jpeg.find("\xFF\xDA") + 12] = 0;
  EXPECT_EQ(Grey(File(zeroed_scan_parameters)), expected);
}

TEST(Jpeg, VariantsAreRefusedByName) {
  constexpr Reason kReason = Reason::kUnsupportedFormat;
  EXPECT_TRUE(IsRefused(File(WithFrame(4, "\x0C")), kReason, "12-bit JPEG"));
  EXPECT_TRUE(IsRefused(File(WithFrame(1, "\xC3")), kReason, "lossless JPEG"));
  EXPECT_TRUE(IsRefused(File(WithFrame(1, "\xC5")), kReason, "hierarchical JPEG"));
  EXPECT_TRUE(IsRefused(File(WithFrame(1, "\xF7")), kReason, "JPEG-LS"));
  EXPECT_TRUE(IsRefused(File(WithFrame(5, BigEndian(0, 2))), kReason, "DNL"));
}

TEST(Jpeg, HugeHeaderIsRefusedBeforeAnyAllocation) {
  const std::string jpeg = WithFrame(5, BigEndian(65000, 2) + BigEndian(65000, 2));
  EXPECT_TRUE(IsRefused(File(jpeg), Reason::kLimitExceeded, "65000x65000"));
  EXPECT_THROW(Probe(File(jpeg), {}, {}), Error);
  ::testing::MockFunction<HostBlock(size_t)> allocate;
  EXPECT_CALL(allocate, Call).Times(0);
  EXPECT_THROW(Decode(File(jpeg), {}, {}, allocate.AsStdFunction()), Error);
}

TEST(Jpeg, LimitsAreExact) {
  const std::string jpeg = Photo({.progressive = true});  // libjpeg writes ten scans.
  EXPECT_NO_THROW(DecodeOnHeap(File(jpeg), {}, {jpeg.size(), kSize.pixels(), 10}));
  constexpr Reason kReason = Reason::kLimitExceeded;
  EXPECT_TRUE(IsRefused(File(jpeg), kReason, "bytes", {.max_encoded_bytes = jpeg.size() - 1}));
  EXPECT_TRUE(IsRefused(File(jpeg), kReason, "pixels", {.max_pixels = kSize.pixels() - 1}));
  EXPECT_TRUE(IsRefused(File(jpeg), kReason, "scans", {.max_progressive_scans = 9}));
}

TEST(Jpeg, ProbeCountsTheCoefficientsOfAProgressiveFile) {
  const size_t baseline = Probe(File(Photo()), {}, {}).decode_bytes;
  EXPECT_GE(Probe(File(Photo({.progressive = true})), {}, {}).decode_bytes,
            baseline + 3 * kSize.pixels());
}

TEST(Jpeg, ProbeGivesTheSizeAsShown) {
  const std::string jpeg = WithExif(Photo(), Exif(6, /*big_endian=*/true));
  const Header header = Probe(File(jpeg), {}, {});
  EXPECT_EQ(header.format, "jpeg");
  EXPECT_EQ(header.size, (Size{kSize.height, kSize.width}));
  EXPECT_EQ(header.exif_orientation, 6);
  EXPECT_EQ(DecodeOnHeap(File(jpeg)).image.size, header.size);
  EXPECT_EQ(Probe(File(jpeg), {.stored_pixels = true}, {}).size, kSize);
}

TEST(Jpeg, DamagedExifCountsAsUpright) {
  const std::string exif = Exif(6);
  for (size_t size = 0; size < exif.find('\x06'); ++size) {
    EXPECT_EQ(DecodeOnHeap(File(WithExif(Photo(), exif.substr(0, size)))).exif_orientation, 1);
  }
}

}  // namespace
}  // namespace fovea::image
