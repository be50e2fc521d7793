// Files that ask for work out of proportion. tests/e2e/images has the ordinary ones.

#include <map>

#include "fovea/image_testing/files.h"

namespace fovea::image {
namespace {

constexpr uint32_t kDataOffset = 8;

// An 8-bit grey file. Each tag has one number, or the offset of `counts[tag]` of them.
std::string Tiff(const std::string& data, std::map<int, uint32_t> tags,
                 std::map<int, uint32_t> counts = {}) {
  tags.insert({{258, 8}, {262, 1}});
  std::string file = "II" + LittleEndian(42, 2) + LittleEndian(kDataOffset + data.size(), 4) +
                     data + LittleEndian(tags.size(), 2);
  for (const auto& [tag, value] : tags) {
    file += LittleEndian(tag, 2) + LittleEndian(4, 2) + LittleEndian(std::max(counts[tag], 1U), 4) +
            LittleEndian(value, 4);
  }
  return file + LittleEndian(0, 4);
}

TEST(Tiff, ThinImageInWideTilesIsRefused) {
  const std::string tiff =
      Tiff("", {{256, 1}, {257, 1 << 24}, {322, 1 << 14}, {323, 16}, {324, 8}, {325, 1}});
  EXPECT_TRUE(IsRefused(File(tiff), Reason::kLimitExceeded, "16384x16 blocks"));
}

TEST(Tiff, StripsThatShareBytesAreReadOnlyWithinReason) {
  constexpr uint32_t kRows = 100;
  // PackBits: a thousand codes that do nothing, and then one pixel.
  const std::string strip = std::string(1000, '\x80') + '\0' + '\x2A';
  std::string offsets;
  std::string sizes;
  for (uint32_t row = 0; row < kRows; ++row) {
    offsets += LittleEndian(kDataOffset + 8 * kRows, 4);
    sizes += LittleEndian(strip.size(), 4);
  }
  const std::string tiff = Tiff(offsets + sizes + strip,
                                {{256, 1},
                                 {257, kRows},
                                 {259, 32773},
                                 {273, kDataOffset},
                                 {278, 1},
                                 {279, kDataOffset + 4 * kRows}},
                                {{273, kRows}, {279, kRows}});
  EXPECT_EQ(Grey(File(tiff)), Levels(kRows, 42));
  EXPECT_TRUE(IsRefused(File(tiff), Reason::kInvalidImage, "too often", {.max_pixels = 1000}));
}

}  // namespace
}  // namespace fovea::image
