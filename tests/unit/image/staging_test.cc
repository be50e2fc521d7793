// The host's part of decoding on a device. tests/reference/jpeg_test.cc has the whole.

#include <random>

#include "fovea/image/jpeg_unstuffing.h"
#include "fovea/image_testing/files.h"

namespace fovea::image {
namespace {

using ::testing::ElementsAre;
using ::testing::VariantWith;

constexpr Size kSize{83, 61};

std::string Photo(JpegStyle style = {}) {
  style.quality = 85;
  return Jpeg(testing::Texture(kSize), style);
}

std::string Outcome(const std::string& file, DecodeOptions options = {}) {
  const auto result = Stage(File(file), options, {}, AllocateOnHeap);
  const auto* decline = std::get_if<JpegDecline>(&result);
  return decline ? std::string(NameOf(*decline)) : "staged";
}

TEST(Staging, DeclinesWhatOnlyTheHostDecodes) {
  EXPECT_EQ(Outcome(Photo()), "staged");
  EXPECT_EQ(Outcome(Png(testing::Texture(kSize))), "coding");
  EXPECT_EQ(Outcome(Photo({.progressive = true})), "coding");
  EXPECT_EQ(Outcome(Photo({.arithmetic = true})), "coding");
  EXPECT_EQ(Outcome(Photo({.rgb = true})), "colour");
  EXPECT_EQ(Outcome(Photo({.sampling = {{1, 1}, {2, 2}, {1, 1}}})), "colour");
  EXPECT_EQ(Outcome(Photo(), {.stretch_contrast = true}), "stretch_contrast");
}

TEST(Staging, DeclinesAThirdHuffmanTable) {
  std::string file = Photo();
  const size_t scan = file.find("\xFF\xDA");
  file[scan + 10] = '\x20';  // The last component's DC table is now a copy of luma's.
  std::string copy = file.substr(file.find("\xFF\xC4"), 33);
  copy[4] = 2;
  EXPECT_EQ(Outcome(file.insert(scan, copy)), "tables");
}

TEST(Staging, DeclinesNoise) {
  testing::TestImage noise = testing::Flat({128, 128}, 0);
  std::mt19937 random(1);
  for (uint8_t& level : noise.pixels) level = random();
  EXPECT_EQ(Outcome(Jpeg(noise, {.sampling = {{1, 1}}})), "long_scan");
}

TEST(Staging, DeclinesRestartMarkersThatAreMissingOrOutOfOrder) {
  std::string file = Photo({.restart_interval = 2});
  const size_t marker = file.find("\xFF\xD3");
  EXPECT_EQ(Outcome(file.substr(0, marker)), "damaged");
  file[marker + 1] = '\xD4';
  EXPECT_EQ(Outcome(file), "damaged");
}

TEST(Staging, TakesOneBlockWithinWhatTheHeaderStates) {
  const std::string file = WithExif(Photo({.restart_interval = 1}), Exif(6));
  size_t taken = 0;
  const auto staged = std::get<Staged>(
      Stage(File(file), {}, {}, [&](size_t bytes) { return AllocateOnHeap(taken += bytes); }, 40));
  EXPECT_LE(staged.jpeg.bytes.size(), taken);
  EXPECT_LE(taken, std::get<StagingNeed>(Probe(File(file), {}, {}).staging).host_bytes);
  EXPECT_EQ(staged.size, (Size{31, 42}));
  EXPECT_EQ(staged.exif_orientation, 6);
  EXPECT_EQ(staged.reduction, (Reduction{{61, 83}, 2, 1, 0}));
}

TEST(Staging, StatesModestMemoryForAHugeImageAndNoneForAnEmptyClaim) {
  std::string file = Photo();
  file.replace(file.find("\xFF\xC0") + 5, 4, BigEndian(12'500, 2) + BigEndian(16'000, 2));
  EXPECT_THAT(Probe(File(file), {}, {}).staging, VariantWith<JpegDecline>(JpegDecline::kDamaged));
  file.resize(60 << 20);
  const auto need = std::get<StagingNeed>(Probe(File(file), {}, {}).staging);
  EXPECT_LT(need.host_bytes, 70 << 20);
  EXPECT_LT(need.device_bytes, 160 << 20);
}

TEST(Unstuffing, FindsAStuffedByteAndAMarkerAtEveryDistance) {
  for (uint32_t run = 0; run < 200; ++run) {
    Levels scan(run, 7);
    scan.insert(scan.end(), {0xFF, 0});
    scan.insert(scan.end(), run, 8);
    scan.insert(scan.end(), {0xFF, 0xFF, 0xD0});
    scan.insert(scan.end(), run, 9);
    Levels expected(run, 7);
    expected.push_back(0xFF);
    expected.insert(expected.end(), run, 8);
    expected.insert(expected.end(), run, 9);

    Levels stream(scan.size());
    EXPECT_THAT(Unstuff(scan, 2, stream),
                VariantWith<std::vector<uint32_t>>(ElementsAre(2 * run + 1, 3 * run + 1)));
    stream.resize(expected.size());
    EXPECT_EQ(stream, expected);
    stream.pop_back();
    EXPECT_THAT(Unstuff(scan, 2, stream), VariantWith<JpegDecline>(JpegDecline::kLongScan));
  }
}

}  // namespace
}  // namespace fovea::image
