// Client::Match and MatchMany, with a real server.

#include <algorithm>
#include <functional>
#include <random>
#include <thread>

#include "fovea/client/client.h"
#include "fovea/client/local_server.h"
#include "fovea/client_testing/support.h"

namespace fovea::client {
namespace {

// A call may hold 1 MiB of sets, which is five of those below, and each takes several messages.
LocalServerSettings SmallServer() {
  return {.devices = "cpu",
          .program = FOVEA_SERVER,
          .arguments = {"--host-memory", "8MiB", "--max-message-size", "64KiB"}};
}

// Sets with the same rows, which set i has rotated by i places.
class ClientMatchTest : public ::testing::Test {
 protected:
  static constexpr size_t kRows = 100;
  static constexpr DescriptorFormat kFormat = {DescriptorType::kUint8, 2000};

  ClientMatchTest() {
    std::mt19937 random(1);
    std::ranges::generate(twice_, [&] { return static_cast<std::byte>(random()); });
    twice_.resize(2 * kBytes);
    std::copy_n(twice_.begin(), kBytes, twice_.begin() + kBytes);
    for (size_t i = 0; i < 9; ++i) {
      sets_.push_back({std::span(twice_).subspan(i * kFormat.bytes(), kBytes), kFormat});
      for (size_t j = 0; j < i; ++j) pairs_.push_back({i, j});
    }
  }

  static std::vector<Match> Right(SetPair pair) {
    std::vector<Match> matches;
    for (size_t row = 0; row < kRows; ++row) {
      const size_t train = (row + pair.query + kRows - pair.train) % kRows;
      matches.push_back({static_cast<int32_t>(row), static_cast<int32_t>(train), 0});
    }
    return matches;
  }

  void ExpectEveryPairOnce(const Client& client, const std::function<void()>& after_each = {}) {
    std::vector<int> outcomes(pairs_.size());
    client.MatchMany(sets_, pairs_, [&](const MatchOutcome& outcome) {
      ++outcomes.at(outcome.index);
      EXPECT_FALSE(outcome.error) << outcome.error.value_or(Error({}, "")).what();
      EXPECT_EQ(outcome.result.matches, Right(pairs_[outcome.index]));
      if (after_each) after_each();
    });
    EXPECT_THAT(outcomes, ::testing::Each(1));
  }

  std::optional<LocalServer> server_{SmallServer()};
  std::string address_ = server_.value().address();
  Client client_{address_, {.retry = {.max_retries = 0}}};
  std::vector<Descriptors> sets_;
  std::vector<SetPair> pairs_;

 private:
  static constexpr size_t kBytes = kRows * kFormat.length;
  std::vector<std::byte> twice_ = std::vector<std::byte>(kBytes);
};

TEST_F(ClientMatchTest, MatchesOnePairWithTheGivenOptions) {
  v1::MatchOptions options;
  options.set_ratio(0.5);
  const MatchResult result = client_.Match(sets_[3], sets_[1], options);
  EXPECT_EQ(result.matches, Right({3, 1}));
  EXPECT_EQ(result.header.options().ratio(), 0.5);
  EXPECT_TRUE(client_.Match({{}, kFormat}, sets_[0]).matches.empty());

  options.set_ratio(2);
  EXPECT_TRUE(
      Fails([&] { client_.Match(sets_[0], sets_[1], options); }, Reason::kInvalidOption, "ratio"));
  EXPECT_TRUE(Fails([&] { client_.Match({}, {}); }, Reason::kInvalidDescriptors, "detect_only"));
}

TEST_F(ClientMatchTest, MatchesMoreSetsThanTheServerCanHold) { ExpectEveryPairOnce(client_); }

TEST_F(ClientMatchTest, BadPairsFailAlone) {
  const std::vector<std::byte> huge(1000 * kFormat.bytes());
  const std::vector<Descriptors> sets = {
      sets_[0], sets_[1], {huge, kFormat}, {sets_[0].bytes, {DescriptorType::kBinary, 2000}}};
  const std::vector<SetPair> pairs = {{0, 2}, {0, 3}, {0, 4}, {0, 1}};
  std::vector<std::optional<Reason>> reasons(pairs.size(), Reason::kInternal);
  client_.MatchMany(sets, pairs, [&](const MatchOutcome& outcome) {
    reasons.at(outcome.index) =
        outcome.error ? std::optional(outcome.error->reason()) : std::nullopt;
  });
  EXPECT_THAT(reasons, ::testing::ElementsAre(Reason::kLimitExceeded, Reason::kInvalidDescriptors,
                                              Reason::kInvalidRequest, std::nullopt));
}

TEST_F(ClientMatchTest, WhatTheSinkThrowsEndsTheCallAndIsNotRetried) {
  int outcomes = 0;
  const auto stop = [&](const MatchOutcome& /*outcome*/) {
    ++outcomes;
    throw Error(Reason::kUnavailable, "the disk is gone");
  };
  EXPECT_TRUE(Fails([&] { Client(address_).MatchMany(sets_, pairs_, stop); }, Reason::kUnavailable,
                    "the disk is gone"));
  EXPECT_EQ(outcomes, 1);
}

TEST_F(ClientMatchTest, PairsThatALostServerLeftGoToTheNext) {
  const LocalServer other({.devices = "cpu", .program = FOVEA_SERVER});
  const Client client(address_ + "," + other.address());
  // Calls take the servers in turn, so after the other's the small one's comes.
  if (client.GetCapabilities().limits().host_memory_bytes() == 8 << 20) client.GetCapabilities();
  const std::vector<SetPair> once = pairs_;
  while (pairs_.size() < 200) pairs_.insert(pairs_.end(), once.begin(), once.end());
  ExpectEveryPairOnce(client, [&] { server_.reset(); });
}

TEST_F(ClientMatchTest, CallersThatTogetherOverfillTheServerAllFinish) {
  const Client client(address_, {.retry = {.max_retries = 0, .max_delay = {}}});
  std::vector<std::jthread> callers;
  while (callers.size() < 4) callers.emplace_back([&] { ExpectEveryPairOnce(client); });
}

}  // namespace
}  // namespace fovea::client
