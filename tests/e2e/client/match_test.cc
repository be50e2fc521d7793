// Client's calls for matching, with a real server.

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <random>
#include <set>
#include <thread>

#include "fovea/client/client.h"
#include "fovea/client/local_server.h"
#include "fovea/client_testing/support.h"

namespace fovea::client {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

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
  EXPECT_THAT(reasons, ElementsAre(Reason::kLimitExceeded, Reason::kInvalidDescriptors,
                                   Reason::kInvalidRequest, std::nullopt));
}

TEST_F(ClientMatchTest, SetsOfTwoKindsOrTooLargeTogetherFailOnlyThatPair) {
  const std::vector<std::byte> large(300 * kFormat.bytes());
  const std::vector<Descriptors> sets = {
      {large, kFormat, "SIFT"}, {large, kFormat}, {sets_[0].bytes, kFormat, "RootSIFT"}};
  std::vector<std::string> errors(3);
  client_.MatchMany(sets, std::vector<SetPair>{{0, 1}, {0, 2}, {1, 2}},
                    [&](const MatchOutcome& outcome) {
                      errors.at(outcome.index) = outcome.error ? outcome.error->what() : "none";
                    });
  EXPECT_THAT(errors, ElementsAre(HasSubstr("--host-memory"), HasSubstr("RootSIFT"), "none"));
}

TEST_F(ClientMatchTest, CollectionComesInPartsAndHoldsOnlyTheSetsThatItIsSending) {
  const auto token = std::make_shared<int>();
  std::atomic<int> failed_loads = 0;
  const SetSource load = [&](size_t index) -> MatchSet {
    EXPECT_LE(token.use_count(), 2);
    if (index != 4) return {.descriptors = sets_[index], .storage = token};
    ++failed_loads;
    throw std::runtime_error("4 is unreadable");
  };
  const std::vector<std::vector<SetPair>> parts = {
      {pairs_.begin(), pairs_.begin() + 20}, {}, {pairs_.begin() + 20, pairs_.end()}};
  const PairSource next = [&, i = size_t{0}]() mutable {
    return i < parts.size() ? std::optional(parts[i++]) : std::nullopt;
  };
  std::vector<int> outcomes(pairs_.size());
  client_.MatchCollection(load, next, [&](const MatchOutcome& outcome) {
    ++outcomes.at(outcome.index);
    EXPECT_EQ(outcome.pair, pairs_[outcome.index]);
    if (outcome.pair.query == 4 || outcome.pair.train == 4) {
      EXPECT_STREQ(outcome.error.value().what(), "4 is unreadable");
    } else {
      EXPECT_EQ(outcome.result.matches, Right(outcome.pair));
    }
  });
  EXPECT_THAT(outcomes, ::testing::Each(1));
  EXPECT_EQ(failed_loads, 1);
  client_.MatchCollection(load, PairsOf({}), [](const MatchOutcome&) { ADD_FAILURE(); });
}

TEST_F(ClientMatchTest, SeveralServersShareThePairs) {
  const LocalServer other(SmallServer());
  // Neither server can finish before the other has begun.
  std::mutex mutex;
  std::condition_variable changed;
  std::set<std::thread::id> senders;
  const SetSource load = [&](size_t index) -> MatchSet {
    std::unique_lock lock(mutex);
    senders.insert(std::this_thread::get_id());
    changed.notify_all();
    EXPECT_TRUE(
        changed.wait_for(lock, std::chrono::minutes(1), [&] { return senders.size() > 1; }));
    return {sets_[index]};
  };
  size_t right = 0;
  Client(address_ + "," + other.address())
      .MatchCollection(load, PairsOf(pairs_), [&](const MatchOutcome& outcome) {
        right += outcome.result.matches == Right(outcome.pair) ? 1 : 0;
      });
  EXPECT_EQ(right, pairs_.size());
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
  const std::vector<SetPair> once = pairs_;
  while (pairs_.size() < 1000) pairs_.insert(pairs_.end(), once.begin(), once.end());
  ExpectEveryPairOnce(client, [&] { server_.reset(); });
}

TEST_F(ClientMatchTest, CallersThatTogetherOverfillTheServerAllFinish) {
  const Client client(address_, {.retry = {.max_retries = 0, .max_delay = {}}});
  std::vector<std::jthread> callers;
  while (callers.size() < 4) callers.emplace_back([&] { ExpectEveryPairOnce(client); });
}

}  // namespace
}  // namespace fovea::client
