#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <random>

#include "fovea/device_testing/devices.h"
#include "fovea/image_testing/files.h"
#include "jpeg_comparison.h"

namespace fovea::reference {
namespace {

using image::Jpeg;
using image::JpegStyle;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Not;
using ::testing::StartsWith;
using testing::TestImage;
using testing::Texture;

using Sampling = std::vector<Size>;
const std::vector<Sampling> kSamplings = {{{1, 1}},
                                          {{2, 2}},
                                          {{1, 1}, {1, 1}, {1, 1}},
                                          {{2, 1}, {1, 1}, {1, 1}},
                                          {{1, 2}, {1, 1}, {1, 1}},
                                          {{2, 2}, {1, 1}, {1, 1}},
                                          {{4, 1}, {1, 1}, {1, 1}},
                                          {{4, 2}, {1, 1}, {1, 1}},
                                          {{3, 1}, {1, 1}, {1, 1}},
                                          {{2, 2}, {2, 1}, {1, 2}}};
const std::string kEnd = "\xFF\xD9";

// Black on the left and white on the right, so that it has contrast at any size and quality.
TestImage Scene(Size size, uint32_t seed = 1) {
  TestImage image = Texture(size, seed);
  for (int y = 0; y < size.height; ++y) {
    for (int x = 0; x < size.width; ++x)
      image.at(x, y) = image.at(x, y) / 2 + (2 * x < size.width ? 0 : 128);
  }
  return image;
}

std::string Photo(JpegStyle style = {}, Size size = {83, 61}) {
  style.quality = 85;
  return Jpeg(Scene(size), style);
}

JpegCase RandomCase(uint32_t seed, int longest_side) {
  std::mt19937 random(seed);
  const auto up_to = [&](size_t most) { return static_cast<int>(1 + random() % most); };
  const Size size = {16 + up_to(longest_side - 16), up_to(longest_side)};
  const JpegStyle style = {.restart_interval = up_to(2) == 1 ? 0U : up_to(up_to(40)),
                           .quality = up_to(95),
                           .optimised = up_to(2) == 1,
                           .sampling = kSamplings[up_to(kSamplings.size()) - 1]};
  return {image::WithExif(Jpeg(Scene(size, seed), style), image::Exif(up_to(8))),
          1 << (up_to(4) - 1)};
}

class JpegOnDevice : public ::testing::Test {
 protected:
  std::vector<std::string> Compare(const std::vector<JpegCase>& cases) {
    return CompareJpegs(lane_, cases);
  }

  // Of generated files, none of which may come out wrong.
  std::map<std::string, int> CountOutcomes(uint32_t first_seed, int count, int longest_side,
                                           bool damaged) {
    std::vector<JpegCase> cases;
    for (uint32_t seed = first_seed; std::ssize(cases) < count; ++seed) {
      JpegCase& each = cases.emplace_back(RandomCase(seed, longest_side));
      if (damaged) each.file = Damaged(each.file, seed);
    }
    std::map<std::string, int> counts;
    uint32_t seed = first_seed;
    for (const std::string& outcome : Compare(cases)) {
      EXPECT_THAT(outcome, Not(StartsWith("WRONG"))) << "seed " << seed;
      ++counts[outcome];
      ++seed;
    }
    RecordProperty("outcomes", ::testing::PrintToString(counts));
    return counts;
  }

 private:
  opencl::Lane lane_{testing::DeviceWith(opencl::KernelShape::kGpu), false};
};

TEST_F(JpegOnDevice, GivesLibjpegsPixelsForEverySamplingAndRestartInterval) {
  std::vector<JpegCase> cases;
  for (const Sampling& sampling : kSamplings) {
    for (const unsigned interval : {0, 1, 5, 1000})
      cases.push_back({Photo({.restart_interval = interval, .sampling = sampling})});
  }
  EXPECT_THAT(Compare(cases), Each("same"));
}

TEST_F(JpegOnDevice, GivesThemInEveryOrientationAtEveryScale) {
  std::vector<JpegCase> cases;
  for (const Size size : {Size{83, 61}, Size{64, 32}}) {
    for (int orientation = 1; orientation <= 8; ++orientation) {
      for (const int factor : {1, 2, 4, 8})
        cases.push_back({image::WithExif(Photo({}, size), image::Exif(orientation)), factor});
    }
  }
  EXPECT_THAT(Compare(cases), Each("same"));
}

TEST_F(JpegOnDevice, GivesThemForGeneratedFiles) {
  EXPECT_GE(CountOutcomes(0, 200, 150, false)["same"], 195);
}

// Each work-item of `chain` then crosses several tiles, and pieces are of the longer kinds.
TEST_F(JpegOnDevice, GivesThemForLongScans) {
  const TestImage image = Scene({2001, 1503});
  const std::string file = Jpeg(image, {.quality = 92, .sampling = {{4, 2}, {1, 1}, {1, 1}}});
  ASSERT_GT(file.size(), 450'000);
  EXPECT_THAT(Compare({{file}, {file + std::string(4 << 20, 'x'), 4}}), Each("same"));
}

TEST_F(JpegOnDevice, CrossesWideFlatAreas) {
  TestImage image = testing::Flat({1280, 1024}, 255);
  std::ranges::copy(Scene({1280, 40}).pixels, image.pixels.begin());
  std::vector<JpegCase> cases;
  for (const bool optimised : {false, true}) {
    for (const Sampling& sampling : {kSamplings[0], kSamplings[2], kSamplings[3], kSamplings[5]})
      cases.push_back({Jpeg(image, {.quality = 80, .optimised = optimised, .sampling = sampling})});
  }
  EXPECT_THAT(Compare(cases), Each("same"));
}

TEST_F(JpegOnDevice, PassesOverFlawsThatLoseNoPixel) {
  const std::string file = Photo({.restart_interval = 4});
  const std::string unended = file.substr(0, file.size() - kEnd.size());
  std::string filled = file;
  filled.insert(filled.find("\xFF\xD1"), "\xFF\xFF");
  std::string without_tables = file;  // As in Motion JPEG.
  const size_t tables = file.find("\xFF\xC4");
  without_tables.erase(tables, file.find("\xFF\xDD") - tables);
  EXPECT_THAT(Compare({{unended},
                       {file + "more"},
                       {unended + std::string(3000, '\0') + kEnd},
                       {unended + "stray bytes" + kEnd},
                       {filled},
                       {without_tables}}),
              Each("same"));
}

TEST_F(JpegOnDevice, DeclinesAFileThatIsCutAnywhereInItsScan) {
  const std::string file = Photo({}, {24, 17});
  std::vector<JpegCase> cases;
  for (size_t size = file.find("\xFF\xDA") + 14; size < file.size() - kEnd.size(); ++size)
    cases.push_back({file.substr(0, size)});
  EXPECT_THAT(Compare(cases), Each("damaged"));
}

TEST_F(JpegOnDevice, DeclinesAnImageThatMayNeedAWarning) {
  TestImage faint = Texture({40, 30});
  for (uint8_t& level : faint.pixels) level = 100 + level / 16;
  EXPECT_THAT(Compare({{Jpeg(faint)}, {Jpeg(testing::Flat({40, 30}, 9))}, {Photo({}, {1, 1})}}),
              Each("faint"));
}

TEST_F(JpegOnDevice, DeclinesCoefficientsOnWhichLibjpegsTransformsDiffer) {
  std::string file = Photo();
  file.replace(file.find("\xFF\xDB") + 5, 64, 64, '\xFE');
  EXPECT_THAT(Compare({{file}, {file, 2}, {file, 8}}), Each("out_of_range"));
}

// With the standard tables, zeros are blocks of 191 bits, and nothing shows where one starts.
TEST_F(JpegOnDevice, GivesUpOnAScanThatNeverSynchronisesAndDecodesItsCompany) {
  std::string file = Photo({.sampling = {{1, 1}}}, {256, 256});
  file = file.substr(0, file.find("\xFF\xDA") + 10) + std::string(32 * 32 * 191 / 8, '\0') + kEnd;
  ASSERT_NO_THROW(image::DecodeOnHeap(image::File(file)));
  EXPECT_THAT(Compare({{Photo()}, {file}, {Photo()}}),
              ElementsAre("same", "unsynchronised", "same"));
}

TEST_F(JpegOnDevice, NeverDiffersOnDamagedFiles) {
  auto counts = CountOutcomes(1000, 500, 100, true);
  for (const char* outcome : {"same", "damaged", "refused", "out_of_range"})
    EXPECT_GT(counts[outcome], 0) << outcome;
}

TEST_F(JpegOnDevice, NeverDiffersOnThousandsOfFiles) {
  EXPECT_GE(CountOutcomes(10'000, 2000, 400, false)["same"], 1950);
  EXPECT_GE(CountOutcomes(20'000, 20'000, 160, true)["same"], 2000);
}

image::Staged Stage(const std::string& file, uint32_t max_size = 0) {
  return std::get<image::Staged>(image::Stage(image::File(file), {}, {}, AllocateOnHeap, max_size));
}

class StagedInput : public ::testing::Test {
 protected:
  std::string FeaturesFromHost(const std::string& file, const ExtractOptions& options) {
    const image::Decoded decoded =
        image::Decode(image::File(file), {}, {}, AllocateOnHeap, options.max_size);
    const Features features = extractor_.Extract(
        {.image = decoded.image.view(), .reduction = decoded.reduction}, options);
    EXPECT_GT(features.size(), 10);
    return testing::BytesOf(features);
  }

  Extractor extractor_{testing::DeviceWith(opencl::KernelShape::kCpu)};
};

TEST_F(StagedInput, GivesTheFeaturesOfItsPixelsWithinItsEstimate) {
  const std::string file = image::WithExif(Photo({}, {403, 301}), image::Exif(7));
  for (const uint32_t max_size : {0, 300, 100}) {
    const ExtractOptions options = {.max_size = max_size};
    const image::Header header = image::Probe(image::File(file), {}, {}, max_size);
    const Workload workload = {
        .size = header.size,
        .reduction_factor = header.reduction_factor,
        .decoder_bytes = std::get<image::StagingNeed>(header.staging).device_bytes};
    extractor_.ReleaseMemory();
    const Features features = extractor_.Extract(Stage(file, max_size).input(), options);
    EXPECT_LE(extractor_.device_bytes(), EstimateMemory(workload, options).device_bytes);
    EXPECT_EQ(testing::BytesOf(features), FeaturesFromHost(file, options)) << max_size;
  }
}

TEST_F(StagedInput, IsDeclinedAloneInABatchWithPixelsAndJpegsOfOtherSizes) {
  constexpr Size kSize = {131, 97};
  const std::string grey = Jpeg(Scene(kSize, 2), {.quality = 70, .sampling = {{1, 1}}});
  const std::string colour = Photo({.restart_interval = 3}, {90, 141});
  const std::vector<image::Staged> staged = {Stage(grey.substr(0, grey.size() / 2)), Stage(grey),
                                             Stage(Jpeg(testing::Flat({150, 40}, 7))),
                                             Stage(colour)};
  const image::Decoded pixels = image::DecodeOnHeap(image::File(colour));
  std::vector<ExtractInput> inputs = {{pixels.image.view()}};
  for (const image::Staged& each : staged) inputs.push_back(each.input());

  for (const ExtractOptions& options : {ExtractOptions{}, ExtractOptions{.min_features = 150}}) {
    const std::vector<ExtractResult> results = extractor_.ExtractEach(inputs, options);
    const auto bytes = [&](size_t i) { return testing::BytesOf(std::get<Features>(results[i])); };
    EXPECT_EQ(bytes(0), FeaturesFromHost(colour, options));
    EXPECT_EQ(std::get<JpegDecline>(results[1]), JpegDecline::kDamaged);
    EXPECT_EQ(bytes(2), FeaturesFromHost(grey, options));
    EXPECT_EQ(std::get<JpegDecline>(results[3]), JpegDecline::kFaint);
    EXPECT_EQ(bytes(4), bytes(0));
  }
}

TEST_F(StagedInput, IsRefusedByNameIfDeclinedOrNotWhatItClaims) {
  const auto refuses = [&](const ExtractInput& input, const char* words) {
    EXPECT_THAT([&] { extractor_.Extract(input, {}); },
                ::testing::ThrowsMessage<Error>(::testing::HasSubstr(words)));
  };
  const image::Staged staged = Stage(Jpeg(testing::Flat({40, 30}, 7)));
  refuses(staged.input(), "declined the JPEG (faint)");
  refuses({.image = {.size = {30, 30}}, .jpeg = staged.jpeg}, "size or depth");
  refuses({.image = {.size = staged.size}, .jpeg = {{staged.jpeg.bytes.first(100)}}}, "not a JPEG");
}

// Small enough for Oclgrind.
TEST_F(JpegOnDevice, TourOfSoundAndDamagedFiles) {
  EXPECT_THAT(Compare({{Photo({}, {96, 72})}, {Photo({.restart_interval = 1}, {33, 9}), 2}}),
              Each("same"));
  EXPECT_GT(CountOutcomes(0, 6, 40, false)["same"], 0);
  EXPECT_GT(CountOutcomes(0, 24, 40, true)["damaged"], 0);
}

}  // namespace
}  // namespace fovea::reference
