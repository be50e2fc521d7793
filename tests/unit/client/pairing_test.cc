#include "fovea/pairing/pairing.h"

#include <algorithm>
#include <cmath>
#include <fstream>

#include "fovea/client_testing/support.h"
#include "fovea/pairing/list_file.h"
#include "fovea/pairing/name_order.h"

namespace fovea::pairing {
namespace {

using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::IsEmpty;
using Names = std::vector<std::string>;
using Pairs = std::vector<SetPair>;
using namespace std::string_literals;

Names Frames(size_t count) {
  Names names;
  while (names.size() < count) names.push_back("frame" + std::to_string(names.size()));
  return names;
}

std::vector<size_t> PartnersOf(size_t image, const Pairs& pairs) {
  std::vector<size_t> partners;
  for (const auto [query, train] : pairs) {
    if (query == image || train == image) partners.push_back(query + train - image);
  }
  return partners;
}

TEST(Exhaustive, GivesEveryPairOnceInPartsOfBoundedSize) {
  for (const size_t images : {0, 1, 2, 1024, 1025, 2100}) {
    std::vector<bool> seen(images * images);
    size_t count = 0;
    const client::PairSource source = Exhaustive(images);
    while (const std::optional<Pairs> part = source()) {
      EXPECT_LE(part->size(), 1 << 20);
      for (const auto [query, train] : *part) {
        ASSERT_TRUE(query < train && train < images && !seen[query * images + train]);
        seen[query * images + train] = true;
      }
      count += part->size();
    }
    EXPECT_EQ(count, images * (images - 1) / 2);
  }
}

TEST(OrderByName, IsTheOrderThatAPersonExpects) {
  const Names sorted = {
      "1305031102.175.png", "1305031102.21.png", "1305031103.05.png", "99999999999999999999999.png",
      "cam2/9.jpg",         "cam2/10.jpg",       "cam2-old/1.jpg",    "cam10/1.jpg",
      "frame0.jpg",         "frame2.jpg",        "Frame3.jpg",        "frame9.jpg",
      "frame010.jpg",       "frame10.jpg",       "frame11.jpg",       "take1.2.jpg",
      "take1.10.jpg"};
  const Names names(sorted.rbegin(), sorted.rend());
  Names ordered;
  for (const size_t place : OrderByName(names)) ordered.push_back(names[place]);
  EXPECT_EQ(ordered, sorted);
}

TEST(Sequential, PairsEachImageWithTheNextByName) {
  const Names names = {"frame10", "frame2", "frame1", "frame11"};
  EXPECT_EQ(Sequential(names, 1), (Pairs{{0, 1}, {0, 3}, {1, 2}}));
  EXPECT_EQ(Sequential(names, SIZE_MAX).size(), 6);
  EXPECT_THAT(Sequential({}), IsEmpty());
  EXPECT_THAT(PartnersOf(0, Sequential(Frames(100))),
              ElementsAre(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 16, 32, 64));
  EXPECT_THAT(PartnersOf(0, Sequential(Frames(100), 3)), ElementsAre(1, 2, 3));
}

TEST(Spatial, PairsTheNearestWithinReachAcrossTheDateLine) {
  // At this latitude 0.001 degrees of longitude are 56 m.
  const std::vector<std::optional<Position>> positions = {
      {{60, 179.9995}}, {{60, -179.9988}}, {{60, -179.9995}}, {{60, 179.9990}}};
  EXPECT_EQ(Spatial(Frames(4), positions, 1).pairs, (Pairs{{0, 3}, {1, 2}}));
  const SpatialPairs chosen = Spatial(Frames(4), positions);
  EXPECT_EQ(chosen.pairs, (Pairs{{0, 1}, {0, 2}, {0, 3}, {1, 2}, {2, 3}}));
  EXPECT_TRUE(chosen.without_position.empty() && chosen.out_of_reach.empty());
}

TEST(Spatial, PairsByNameAndReportsImagesThatItCannotPlace) {
  std::vector<std::optional<Position>> positions(12, Position{47, 8});
  positions[2] = std::nullopt;
  positions[5] = {NAN, 8};
  positions[11] = {0, 0};
  const SpatialPairs chosen = Spatial(Frames(12), positions, 2);
  EXPECT_THAT(chosen.without_position, ElementsAre(2, 5));
  EXPECT_THAT(chosen.out_of_reach, ElementsAre(11));
  EXPECT_THAT(PartnersOf(2, chosen.pairs), ElementsAre(1, 3));
  EXPECT_THAT(PartnersOf(11, chosen.pairs), ElementsAre(10));
  EXPECT_THAT(PartnersOf(9, chosen.pairs), ElementsAre(8, 10)) << "a repeated fix goes by name";
}

class ListTest : public ::testing::Test {
 protected:
  std::filesystem::path Saved(const std::string& bytes) {
    std::ofstream(folder_ / "list.txt", std::ios::binary) << bytes;
    return folder_ / "list.txt";
  }

  client::TempFolder folder_;
};

TEST_F(ListTest, IsReadAsPeopleSaveIt) {
  const std::vector<ListLine> lines = {{1, "a é"}, {4, "c"}};
  for (const std::string& bytes :
       {"a é\n\n# b\nc\n"s, "\xEF\xBB\xBF a é \r\n\t\r\n # b\r\nc"s, "a é\r\r#\rc\r"s,
        "\xFF\xFE\x61\0 \0\xE9\0\n\0\n\0\n\0c\0"s, "\xFE\xFF\0a\0 \0\xE9\0\n\0\n\0\n\0c"s}) {
    EXPECT_EQ(ReadListFile(Saved(bytes)), lines) << bytes;
  }
  EXPECT_THAT(ReadListFile(Saved("")), IsEmpty());
  const auto fails = [](const std::filesystem::path& file, const char* words) {
    return client::Fails([&] { ReadListFile(file); }, Reason::kInvalidRequest, words);
  };
  EXPECT_TRUE(fails(Saved("\x89HDF\0\0"s), "not a text file"));
  EXPECT_TRUE(fails(folder_ / "missing", "cannot read"));
}

TEST_F(ListTest, GivesEachPairOnceAndNamesEachBadLine) {
  const Names names = {"a.jpg", "left/b.jpg", "my c.jpg", "x", "x y", "y z", "z"};
  const ListedPairs listed = ReadPairList(Saved("left/b.jpg \t a.jpg\n"
                                                "./a.jpg left\\b.jpg\n"
                                                "a.jpg a.jpg\n"
                                                "a.jpg d.jpg\n"
                                                "a.jpg,left/b.jpg\n"
                                                "d.jpg e.jpg\n"
                                                "x y z\n"
                                                "my c.jpg left/b.jpg\n"),
                                          names);
  EXPECT_EQ(listed.pairs, (Pairs{{0, 1}, {1, 2}}));
  EXPECT_THAT(
      listed.errors,
      ElementsAre(EndsWith("list.txt:4: the project has no image \"d.jpg\""),
                  EndsWith(":5: \"a.jpg,left/b.jpg\" is not two names with a space between"),
                  EndsWith(":6: \"d.jpg e.jpg\" names no image of the project"),
                  EndsWith(":7: the line can be read as two different pairs")));
}

}  // namespace
}  // namespace fovea::pairing
