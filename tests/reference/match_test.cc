#include <gmock/gmock.h>

#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>

#include "fovea/core/error.h"
#include "fovea/device_testing/devices.h"
#include "fovea/match/matcher.h"
#include "match_reference.h"

namespace fovea {
namespace {

using enum DescriptorType;
using reference::DescriptorSet;
using reference::FindMatches;
using reference::RandomSet;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr std::array kTypes = {kUint8, kFloat32, kBinary, kTwoBit};
constexpr MatchOptions kAll = {.ratio = 0, .mutual = false};
constexpr MatchOptions kTwoNearest = {.ratio = 0, .mutual = false, .second_nearest = true};
constexpr MatchOptions kBothWays = {.ratio = 0.97, .two_way_ratio = true, .second_nearest = true};

template <typename T>
Descriptors View(const std::vector<T>& values, DescriptorType type, size_t length = 1) {
  return {std::as_bytes(std::span(values)), {type, length}};
}

class MatchTest : public testing::ShapeTest {
 protected:
  void ExpectRight(const DescriptorSet& query, const DescriptorSet& train,
                   const MatchOptions& options) {
    const DescriptorPair pair = {std::make_shared<Descriptors>(query.view()),
                                 std::make_shared<Descriptors>(train.view())};
    EXPECT_EQ(std::get<FoundMatches>(matcher_.FindEach({&pair, 1}, options).front()),
              FindMatches(query.view(), train.view(), options))
        << "type " << static_cast<int>(query.format.type) << " x " << query.format.length << ", "
        << query.view().size() << " by " << train.view().size() << ", ratio " << options.ratio;
  }

  std::string Refusal(const Descriptors& query, const Descriptors& train,
                      const MatchOptions& options = {}) {
    try {
      matcher_.Find(query, train, options);
    } catch (const Error& error) {
      return error.what();
    }
    return "none";
  }

  Matcher matcher_{device()};
};

TEST_P(MatchTest, EqualsTheReferenceForEveryTypeLengthAndCount) {
  std::mt19937 random(1);
  for (const DescriptorType type : kTypes) {
    for (const size_t length : {1, 2, 3, 5, 32, 61, 64, 128}) {
      for (const unsigned levels : {2, 256}) {
        const DescriptorSet query = RandomSet(1 + random() % 200, {type, length}, levels, random());
        const DescriptorSet train = RandomSet(1 + random() % 200, {type, length}, levels, random());
        for (const MatchOptions& options :
             {kAll, {.ratio = 0}, {.ratio = 0.97}, kTwoNearest, kBothWays}) {
          ExpectRight(query, train, options);
        }
      }
    }
  }
}

TEST_P(MatchTest, PortableArithmeticEqualsTheVendors) {
  opencl::Tuning tuning = opencl::Tuning::For(device().info(), GetParam());
  tuning.match_ptx = 0;
  if (device().info().kind == opencl::DeviceKind::kGpu) {  // Elsewhere it is the same program.
    matcher_ = Matcher(opencl::Device(device().info(), {.tuning = tuning}));
  }
  ExpectRight(RandomSet(150, {kUint8, 127}, 256, 1), RandomSet(300, {kUint8, 127}, 256, 2),
              kTwoNearest);
}

TEST_P(MatchTest, TheFirstOfEqualRowsWinsAcrossLaunches) {
  // Longer than any device's block, in either direction, with each value many times over.
  for (const DescriptorType type : kTypes) {
    const DescriptorSet few = RandomSet(40, {type, 3}, 14, 1);
    const DescriptorSet many = RandomSet(17'000, {type, 3}, 14, 2);
    for (const MatchOptions& options : {kTwoNearest, {.ratio = 0.9, .mutual = false}}) {
      ExpectRight(few, many, options);
      ExpectRight(many, few, options);
    }
    ExpectRight(few, many, {.ratio = 0});
  }
}

TEST_P(MatchTest, ALargeSetFindsItselfInMemoryThatGrowsWithItsRows) {
  const DescriptorSet set = RandomSet(17'000, {kUint8, 8}, 256, 1);
  const std::vector<Match> matches = matcher_.Find(set.view(), set.view());
  ASSERT_EQ(matches.size(), set.view().size());
  for (int i = 0; i < std::ssize(matches); ++i) ASSERT_EQ(matches[i], (Match{i, i, 0}));
  EXPECT_LE(matcher_.device_bytes(), EstimateMemory(set.view(), set.view()).device_bytes);
  EXPECT_LT(EstimateMemory(set.view(), set.view()).device_bytes, 16 << 20);
}

TEST_P(MatchTest, StaysWithinItsEstimate) {
  for (const DescriptorType type : kTypes) {
    for (const size_t length : {1, 127, 4096}) {
      for (const auto& [queries, trains] : {std::pair(1, 1), {3, 300}, {300, 3}}) {
        const DescriptorSet query = RandomSet(queries, {type, length}, 4, 1);
        const DescriptorSet train = RandomSet(trains, {type, length}, 4, 2);
        matcher_.ReleaseMemory();
        EXPECT_THAT(matcher_.Find(query.view(), train.view(), {.ratio = 0, .second_nearest = true}),
                    ::testing::Not(IsEmpty()));
        EXPECT_LE(matcher_.device_bytes(), EstimateMemory(query.view(), train.view()).device_bytes);
      }
    }
  }
}

TEST_P(MatchTest, TheLongestFarthestRowsAreStillToldApart) {
  const std::vector<uint8_t> black(4096, 0);
  std::vector<uint8_t> white(2 * black.size(), 255);
  white.back() = 254;
  const auto matches = matcher_.Find(View(black, kUint8, 4096), View(white, kUint8, 4096), kAll);
  EXPECT_THAT(matches,
              ElementsAre(Match{0, 1, std::sqrt(static_cast<float>(4096 * 255 * 255 - 509))}));
}

TEST_P(MatchTest, FractionsAreRightToRoundingAndEqualRowsTie) {
  std::mt19937 random(1);
  std::vector<float> query(size_t{100} * 64);
  std::vector<float> train(size_t{101} * 64);
  for (auto* set : {&query, &train}) {
    for (float& value : *set) value = std::normal_distribution<float>()(random);
  }
  const auto expected =
      FindMatches(View(query, kFloat32, 64), View(train, kFloat32, 64), kAll).matches;
  const std::vector<float> copy = train;
  train.insert(train.end(), copy.begin(), copy.end());
  const auto matches = matcher_.Find(View(query, kFloat32, 64), View(train, kFloat32, 64), kAll);
  ASSERT_EQ(matches.size(), expected.size());
  for (size_t i = 0; i < matches.size(); ++i) {
    EXPECT_EQ(matches[i].train, expected[i].train);
    EXPECT_NEAR(matches[i].distance, expected[i].distance, 1e-6 * expected[i].distance);
  }
  EXPECT_THAT(matcher_.Find(View(query, kFloat32, 64), View(train, kFloat32, 64), {.ratio = 1}),
              IsEmpty());
}

TEST_P(MatchTest, TheRatioIsStrictAndTheGreatestDistanceIsNot) {
  const std::vector<uint8_t> query = {0};
  const std::vector<uint8_t> train = {8, 4};
  const auto find = [&](const MatchOptions& options) {
    return matcher_.Find(View(query, kUint8), View(train, kUint8), options);
  };
  EXPECT_THAT(find({.ratio = 0.5}), IsEmpty());
  EXPECT_THAT(find({.ratio = 0.501, .max_distance = 4}), ElementsAre(Match{0, 1, 4}));
  EXPECT_THAT(find({.max_distance = 3.99}), IsEmpty());
}

TEST_P(MatchTest, TheTwoWayRatioIsStrictAndALoneQueryRowFailsIt) {
  const std::vector<uint8_t> train = {10, 200};
  const auto find = [&](const std::vector<uint8_t>& query, double ratio) {
    return matcher_.Find(View(query, kUint8), View(train, kUint8),
                         {.ratio = ratio, .two_way_ratio = true});
  };
  EXPECT_THAT(find({2, 14}, 0.5), IsEmpty());
  EXPECT_THAT(find({2, 14}, 0.501), ElementsAre(Match{1, 0, 4}));
  EXPECT_THAT(find({14}, 1), IsEmpty());
  EXPECT_THAT(find({14}, 0), ElementsAre(Match{0, 0, 4}));
}

TEST_P(MatchTest, EmptySetsAndALoneTrainRowPassNoRatioTest) {
  const std::vector<uint8_t> none;
  const std::vector<uint8_t> one = {7};
  EXPECT_THAT(matcher_.Find(View(none, kUint8), View(one, kUint8), kAll), IsEmpty());
  EXPECT_THAT(matcher_.Find(View(one, kUint8), View(none, kUint8), kAll), IsEmpty());
  EXPECT_THAT(matcher_.Find(View(one, kUint8), View(one, kUint8)), IsEmpty());
  EXPECT_THAT(matcher_.Find(View(one, kUint8), View(one, kUint8), {.ratio = 0}),
              ElementsAre(Match{0, 0, 0}));
}

TEST_P(MatchTest, NamesWhatIsWrongWithItsInput) {
  const std::vector<float> good = {1, -1e15F, 3, 4};
  for (const float bad : {std::nanf(""), -std::numeric_limits<float>::infinity(), 2e15F}) {
    const std::vector<float> values = {1, 2, 3, bad};
    EXPECT_THAT(Refusal(View(good, kFloat32, 2), View(values, kFloat32, 2)),
                HasSubstr("row 1 of the train"));
  }
  EXPECT_THAT(Refusal(View(good, kUint8), View(good, kBinary)), HasSubstr("binary x 1"));
  EXPECT_THAT(Refusal(View(good, kUint8, 2), View(good, kUint8, 4)), HasSubstr("uint8 x 4"));
  EXPECT_THAT(Refusal(View(good, kUint8, 3), View(good, kUint8, 3)), HasSubstr("whole number"));
  EXPECT_THAT(Refusal({}, {}), HasSubstr("detect_only"));
  EXPECT_THAT(Refusal(View(good, kUint8), View(good, kUint8), {.ratio = 1.1}), HasSubstr("ratio"));
}

TEST_P(MatchTest, StopsAtACheckpointThatThrowsAndThenWorksAgain) {
  const DescriptorSet few = RandomSet(4, {kUint8, 4}, 256, 1);
  const DescriptorSet many = RandomSet(17'000, {kUint8, 4}, 256, 2);
  const auto stop = [] { throw Error(Reason::kCancelled, "stop"); };
  EXPECT_THROW(matcher_.Find(few.view(), many.view(), kAll, stop), Error);
  ExpectRight(few, many, kAll);
}

TEST_P(MatchTest, RowsOfSiftsLengthAreExactAtTheExtremesAndAcrossBlocks) {
  DescriptorSet query = RandomSet(70, {kUint8, 128}, 2, 1);
  DescriptorSet train = RandomSet(1100, {kUint8, 128}, 2, 2);
  for (DescriptorSet* set : {&query, &train}) {
    for (std::byte& byte : set->bytes) byte = byte == std::byte{0} ? byte : std::byte{255};
  }
  std::fill_n(query.bytes.begin(), 128, std::byte{255});
  std::fill_n(train.bytes.begin() + 128 * 600, 128 * 3, std::byte{255});
  for (const MatchOptions& options :
       {kAll, {.ratio = 0}, {.ratio = 0.99}, kTwoNearest, kBothWays}) {
    ExpectRight(query, train, options);
    ExpectRight(train, query, options);
  }
  const DescriptorSet black = RandomSet(1, {kUint8, 128}, 1, 1);
  const DescriptorSet white = {std::vector(128, std::byte{255}), black.format};
  ExpectRight(black, white, kTwoNearest);
  ExpectRight(white, black, {});
}

class SharedMatchTest : public testing::ShapeTest {
 protected:
  static opencl::Device WithBatches() {
    opencl::Tuning tuning = opencl::Tuning::For(device().info(), GetParam());
    tuning.match_pairs = 5;
    return opencl::Device(device().info(), {.tuning = tuning});
  }

  static std::shared_ptr<const Descriptors> Share(DescriptorSet set) {
    const auto owner =
        std::make_shared<std::pair<DescriptorSet, Descriptors>>(std::move(set), Descriptors());
    owner->second = owner->first.view();
    return {owner, &owner->second};
  }

  Matcher matcher_{WithBatches()};
};

TEST_P(SharedMatchTest, EachPairGetsWhatItWouldAloneHoweverLittleIsKept) {
  std::mt19937 random(1);
  for (const DescriptorFormat format :
       {DescriptorFormat{kUint8, 128}, {kUint8, 5}, {kFloat32, 9}, {kBinary, 64}}) {
    std::vector<std::shared_ptr<const Descriptors>> sets = {Share(RandomSet(0, format, 4, 1))};
    for (const size_t kept_bytes : {0, 100'000, 1 << 30}) {
      sets.resize(std::min<size_t>(sets.size(), 3));  // New sets may get these addresses.
      while (sets.size() < 7)
        sets.push_back(Share(RandomSet(1 + random() % 150, format, 4, random())));
      std::vector<DescriptorPair> pairs(12);
      for (DescriptorPair& pair : pairs)
        pair = {sets[random() % sets.size()], sets[random() % sets.size()]};
      const MatchOptions options = {.ratio = 0.98,
                                    .mutual = kept_bytes != 0,
                                    .two_way_ratio = kept_bytes == 1 << 30,
                                    .second_nearest = kept_bytes != 100'000};
      const std::vector<PairMatches> results = matcher_.FindEach(pairs, options, kept_bytes);
      for (size_t i = 0; i < pairs.size(); ++i) {
        EXPECT_EQ(std::get<FoundMatches>(results[i]),
                  FindMatches(*pairs[i].query, *pairs[i].train, options));
      }
    }
  }
}

TEST_P(SharedMatchTest, ABadSetFailsOnlyItsOwnPairs) {
  const std::vector<float> values = {1, 5, std::nanf("")};
  const auto good = std::make_shared<Descriptors>(std::as_bytes(std::span(values).first(2)),
                                                  DescriptorFormat{kFloat32, 1});
  const auto bad = std::make_shared<Descriptors>(View(values, kFloat32));
  const std::vector<PairMatches> results =
      matcher_.FindEach(std::vector<DescriptorPair>{{good, good}, {good, bad}, {good, good}});
  EXPECT_THAT(std::get<Error>(results[1]).what(), HasSubstr("row 2 of the train"));
  for (const int i : {0, 2}) EXPECT_EQ(std::get<FoundMatches>(results[i]).matches.size(), 2);
}

TEST_P(SharedMatchTest, ASetIsUploadedOnceWhileItLives) {
  std::vector<uint8_t> values = {1, 50};
  const auto set = std::make_shared<Descriptors>(View(values, kUint8));
  const std::vector<DescriptorPair> pairs = {{set, set}};
  const auto before = std::get<FoundMatches>(matcher_.FindEach(pairs).front());
  values = {7, 7};  // Callers must not; a second upload would make the rows tie.
  EXPECT_EQ(std::get<FoundMatches>(matcher_.FindEach(pairs).front()), before);
  EXPECT_EQ(before.matches.size(), 2);
}

INSTANTIATE_FOR_SHAPES(SharedMatchTest);

TEST_P(MatchTest, PassesItsSelfTest) { EXPECT_NO_THROW(matcher_.SelfTest()); }

INSTANTIATE_FOR_SHAPES(MatchTest);

}  // namespace
}  // namespace fovea
