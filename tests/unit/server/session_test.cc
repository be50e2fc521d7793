#include "fovea/pipeline/session.h"

#include <gtest/gtest.h>

#include <atomic>
#include <map>
#include <random>
#include <thread>

#include "fovea/faults/faults.h"
#include "fovea/pipeline/extract_session.h"
#include "fovea/pipeline/match_session.h"
#include "fovea/pipeline/plan.h"
#include "fovea/testing/images.h"

namespace fovea::server {
namespace {

using fovea::testing::WaitUntil;
using enum Session::Kind;

Request MakeRequest(std::string id, Size size = {48, 32}) {
  const testing::TestImage image = testing::Texture(size);
  return {.id = std::move(id),
          .image = {{image.pixels.begin(), image.pixels.end()},
                    image::RawLayout{static_cast<uint32_t>(size.width),
                                     static_cast<uint32_t>(size.height)}}};
}

// A session that, like a call, makes progress only when it is woken.
class Client : public ExtractSession {
 public:
  Client(Stages& stages, Kind kind, std::atomic<bool>& woken)
      : ExtractSession(stages, kind, Clock::time_point::max(), [&woken] { woken = true; }),
        woken_(woken) {}

  // Waits to be woken, and takes the outcomes: a reason for each failure.
  void Step() {
    WaitUntil([&] { return woken_.exchange(false); });
    Advance();
    while (const std::optional<Outcome> outcome = Next()) {
      const auto reason = outcome->error ? std::optional(outcome->error->reason()) : std::nullopt;
      EXPECT_TRUE(answers.emplace(outcome->id, reason).second) << outcome->id;
    }
  }

  // Waits until it may read, as if a small message then came.
  void AwaitTurn() {
    Advance();
    while (!WantsInput()) Step();
    NoteMessage(100);
  }

  void Finish() {
    while (!idle()) Step();
  }

  std::map<std::string, std::optional<Reason>> answers;

 private:
  std::atomic<bool>& woken_;
};

class SessionTest : public ::testing::Test {
 protected:
  // With memory for about this many of the usual images.
  void Start(size_t images) {
    for (const auto& device : faults_.devices()) settings_.pool.members.push_back({device, 2, ~0U});
    settings_.host_budget_bytes =
        MakePlan(MakeRequest("id"), {}, SIZE_MAX).host_bytes * images * 4 / 3 + 99;
    stages_.emplace(settings_);
  }

  void TearDown() override {
    faults_.Clear("hold.any");
    WaitUntil([&] { return stages_->reserved_bytes() == 0; });
  }

  testing::Faults faults_;
  StageSettings settings_{
      .max_queue_wait = Seconds(0.2), .decode_threads = 3, .pool = {.test_at_start = false}};
  std::optional<Stages> stages_;
  std::atomic<bool> woken_ = false;
};

TEST_F(SessionTest, AFullServerStopsAStreamAndRefusesASingleCall) {
  Start(1);
  faults_.Set("hold.any");
  Client stream(*stages_, kStream, woken_);
  stream.Add(MakeRequest("1"));
  ASSERT_TRUE(stream.WantsInput());
  stream.Add(MakeRequest("2"));
  EXPECT_FALSE(stream.WantsInput());

  std::atomic<bool> woken = false;
  Client single(*stages_, kSingle, woken);
  single.Add(MakeRequest(""));
  single.Finish();
  EXPECT_EQ(single.answers.at(""), Reason::kOverloaded);

  faults_.Clear("hold.any");
  stream.Finish();
  EXPECT_EQ(stream.answers.at("1"), std::nullopt);
  EXPECT_EQ(stream.answers.at("2"), std::nullopt);
}

TEST_F(SessionTest, AResultHoldsItsMemoryUntilItHasBeenSent) {
  Start(4);
  Client client(*stages_, kStream, woken_);
  client.Add(MakeRequest("id"));
  std::optional<Outcome> outcome;
  WaitUntil([&] { return (outcome = client.Next()).has_value(); });
  ASSERT_GT(outcome->image.features.size(), 0);
  EXPECT_EQ(stages_->reserved_bytes(), outcome->image.features.size() * (28 + 128));
}

TEST_F(SessionTest, UnreadErrorsCountAsImagesInFlight) {
  settings_.limits.max_images_in_flight = 2;
  Start(4);
  Client client(*stages_, kStream, woken_);
  client.Add({.id = "1"});
  client.Add({.id = "2"});
  EXPECT_FALSE(client.WantsInput());
  client.Finish();
  EXPECT_TRUE(client.WantsInput());
}

TEST_F(SessionTest, WhatCouldNeverFitIsRefusedAndDoesNotWait) {
  Start(1);
  Client client(*stages_, kStream, woken_);
  client.Add(MakeRequest("large", {400, 300}));
  client.Begin({.id = "upload"}, {stages_->admission.intake_bytes() + 1, 0});
  const Payload raw = {.raw = image::RawLayout{}};
  client.Begin({.id = "wraps", .image = raw, .mask = raw}, {1ULL << 63, 1ULL << 63});
  client.Finish();
  ASSERT_EQ(client.answers.size(), 3);
  for (const auto& [id, reason] : client.answers) EXPECT_EQ(reason, Reason::kLimitExceeded) << id;
}

TEST_F(SessionTest, RacingStreamsGetOneAnswerAnImageWhileOthersVanishAndDevicesFault) {
  settings_.pool.quarantine = Seconds(0.001);
  Start(8);
  const auto stream = [&](uint32_t seed) {
    std::mt19937 random(seed);
    for (int round = 0; round < 6; ++round) {
      std::atomic<bool> woken = false;
      Client client(*stages_, kStream, woken);
      std::map<std::string, std::optional<Reason>> expected;
      for (int i = 0; i < 8; ++i) {
        const std::string id = std::to_string(i);
        Request request = MakeRequest(id);
        expected[id] = random() % 4 == 0 ? std::optional(Reason::kInvalidImage) : std::nullopt;
        if (expected[id]) request.image.data.pop_back();
        client.AwaitTurn();
        if (random() % 2 == 0) {
          client.Add(std::move(request));
          continue;
        }
        const std::string data = std::exchange(request.image.data, "");
        client.Begin(std::move(request), {data.size(), 0});
        client.AwaitTurn();
        client.Append(id, data);
      }
      if (seed == 0 && round == 2) faults_.Set("lose.0.once");
      if (random() % 2 == 0) continue;
      client.Finish();
      EXPECT_EQ(client.answers, expected);
    }
  };
  std::vector<std::jthread> streams;
  while (streams.size() < 5) streams.emplace_back(stream, streams.size());
}

TEST_F(SessionTest, RacingMatchersReplaceSetsThatAreInUseAndSomeVanish) {
  Start(8);
  const auto matcher = [&](bool vanishes) {
    constexpr int kPairs = 20;
    MatchSession session(*stages_, Clock::time_point::max(), [] {});
    int answers = 0;
    const auto take_answers = [&] {
      session.Advance();
      while (const std::optional<Outcome> outcome = session.Next()) {
        ++answers;
        EXPECT_EQ(outcome->pair.matches, std::vector<Match>(1, {0, 0, std::stof(outcome->id)}));
      }
      return true;
    };
    session.sets().Begin("zero", {{.length = 1}, 1, std::string(1, 0)});
    for (char i = 0; i < kPairs; ++i) {
      WaitUntil([&] { return take_answers() && session.WantsInput(); });
      session.NoteMessage(1);
      session.sets().Begin("i", {{.length = 1}, 1, std::string(1, i)});
      session.Add(std::to_string(i), "i", "zero", {.ratio = 0});
    }
    if (vanishes) return;
    WaitUntil([&] { return take_answers() && session.idle(); });
    EXPECT_EQ(answers, kPairs);
  };
  std::vector<std::jthread> matchers;
  while (matchers.size() < 4) matchers.emplace_back(matcher, matchers.size() % 2 == 0);
}

}  // namespace
}  // namespace fovea::server
