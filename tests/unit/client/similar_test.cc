#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>
#include <stdexcept>

#include "fovea/pairing/pairing.h"

namespace fovea::pairing {
namespace {

using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::IsEmpty;
using ::testing::SizeIs;
using ::testing::UnorderedElementsAreArray;

// Views around a ring of landmarks. Each shares a quarter of its landmarks with the next, sees them
// with noise, and has them in an order of its own.
class Ring {
 public:
  Ring(size_t views, size_t rows, DescriptorFormat format) : format_(format), views_(views) {
    std::mt19937 random(1);
    const size_t length = format.length * (format.type == DescriptorType::kBinary ? 8 : 1);
    const size_t step = rows * 3 / 4;
    std::vector<uint8_t> landmarks(views * step * length);
    std::ranges::generate(landmarks, [&] { return random() % 200; });
    for (size_t view = 0; view < views; ++view) {
      std::vector<size_t> order(rows);
      for (size_t i = 0; i < rows; ++i) order[i] = (view * step + i) % (views * step);
      std::ranges::shuffle(order, random);
      views_[view].resize(rows * format.bytes());
      for (size_t i = 0; i < rows * length; ++i) {
        Set(views_[view], i, landmarks[order[i / length] * length + i % length] + random() % 30);
      }
    }
  }

  SimilarPairs Pair(std::optional<size_t> neighbours) const {
    return Similar(views_.size(), *this, neighbours);
  }

  void operator()(size_t view, const std::function<void(const Descriptors&)>& use) const {
    use({views_[view], format_});
  }

  std::vector<SetPair> Overlapping() const {
    std::vector<SetPair> pairs = {{0, views_.size() - 1}};
    for (size_t view = 1; view < views_.size(); ++view) pairs.push_back({view - 1, view});
    return pairs;
  }

 private:
  void Set(std::vector<std::byte>& bytes, size_t i, size_t value) const {
    if (format_.type == DescriptorType::kUint8) {
      bytes[i] = static_cast<std::byte>(value);
    } else if (format_.type == DescriptorType::kBinary) {
      bytes[i / 8] |= static_cast<std::byte>(value >= 115) << i % 8;
    } else {
      const float element = static_cast<float>(value) / 1000 - 0.1F;
      std::memcpy(&bytes[i * sizeof element], &element, sizeof element);
    }
  }

  DescriptorFormat format_;
  std::vector<std::vector<std::byte>> views_;
};

constexpr DescriptorFormat kSift = {DescriptorType::kUint8, 128};

TEST(Similar, FindsTheViewsThatOverlapWithEveryFormat) {
  for (const DescriptorFormat format : {kSift,
                                        {DescriptorType::kFloat32, 64},
                                        {DescriptorType::kFloat32, 256},
                                        {DescriptorType::kUint8, 201},
                                        {DescriptorType::kBinary, 32},
                                        {DescriptorType::kBinary, 61}}) {
    const Ring ring(40, 200, format);
    EXPECT_THAT(ring.Pair(2).pairs, UnorderedElementsAreArray(ring.Overlapping())) << format.length;
  }
}

TEST(Similar, FindsThemWhenEachKeepsOnlySomeOfItsWords) {
  const Ring ring(10, 10'000, {DescriptorType::kUint8, 64});
  EXPECT_THAT(ring.Pair(2).pairs, UnorderedElementsAreArray(ring.Overlapping()));
}

TEST(Similar, GivesTheSamePairsEveryTimeEvenWhereOnlyChanceDecides) {
  const Ring ring(100, 40, kSift);
  const std::vector<SetPair> pairs = ring.Pair({}).pairs;
  EXPECT_EQ(ring.Pair({}).pairs, pairs);
  EXPECT_LE(pairs.size(), 100 * 99 / 2 / 4);
}

TEST(Similar, PairsASmallCollectionWhole) {
  EXPECT_THAT(Ring(0, 4, kSift).Pair({}).pairs, IsEmpty());
  EXPECT_THAT(Ring(1, 4, kSift).Pair({}).pairs, IsEmpty());
  EXPECT_THAT(Ring(9, 4, kSift).Pair({}).pairs, SizeIs(36));
  EXPECT_THAT(Ring(20, 4, kSift).Pair(SIZE_MAX).pairs, SizeIs(190));
}

TEST(Similar, OddImagesLeaveTheOthersAlone) {
  const Ring ring(12, 200, kSift);
  const std::vector<float> wild = {NAN, 1, INFINITY, 1, std::numeric_limits<float>::max(), 1, 0, 0};
  const auto source = [&](size_t image, const std::function<void(const Descriptors&)>& use) {
    if (image < 12) return ring(image, use);
    if (image == 12) throw std::runtime_error("unreadable");
    if (image == 13) return use({{}, kSift});
    use({as_bytes(std::span(wild)), {DescriptorType::kFloat32, 2}});
  };
  auto [pairs, failures] = Similar(15, source, 2);
  EXPECT_THAT(failures, ElementsAre(FieldsAre(12, "unreadable")));
  std::erase_if(pairs, [](SetPair pair) { return pair.query < 12 && pair.train == 14; });
  EXPECT_THAT(pairs, UnorderedElementsAreArray(ring.Overlapping()));
}

}  // namespace
}  // namespace fovea::pairing
