#include "fovea/pipeline/intake.h"

#include <gtest/gtest.h>

#include <atomic>
#include <random>
#include <thread>
#include <vector>

#include "fovea/faults/faults.h"

namespace fovea::server {
namespace {

using fovea::testing::WaitUntil;

class IntakeTest : public ::testing::Test {
 protected:
  // Takes a message, after which the caller holds this much.
  static void Receive(Intake::Claim& claim, size_t held_bytes, size_t upload_bytes = 0) {
    while (!claim.MayRead(10, upload_bytes))
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    claim.ReserveUpload(held_bytes, /*arrived=*/true);
  }

  std::atomic<size_t> room_ahead_ = 0;
  Intake intake_{400, Seconds(0.2), [this] { return room_ahead_.load(); }};
  Intake::Claim first_{intake_, {}};
  Intake::Claim second_{intake_, {}};
};

TEST_F(IntakeTest, PausesAStreamWhileWaitingRequestsFillIt) {
  Receive(first_, 300);
  std::atomic<bool> woken = false;
  Intake::Claim paused(intake_, [&] { woken = true; });
  EXPECT_FALSE(paused.MayRead(10, 0));
  EXPECT_TRUE(second_.TryHoldRequest(100, true));
  second_.ReserveUpload(0, false);
  first_.ReserveUpload(0, false);
  WaitUntil([&] { return woken.load(); });
  EXPECT_TRUE(paused.MayRead(10, 0));
}

TEST_F(IntakeTest, LetsThroughWhatWillBeAdmittedAtOnce) {
  Receive(first_, 400);
  EXPECT_FALSE(second_.MayRead(10, 0));
  room_ahead_ = 10;
  WaitUntil([&] { return second_.MayRead(10, 0); });
}

TEST_F(IntakeTest, AnIdleStreamsPermitLapses) {
  ASSERT_TRUE(first_.MayRead(300, 0));
  EXPECT_EQ(intake_.held_bytes(), 0);
  WaitUntil([&] { return second_.MayRead(300, 0); });
}

TEST_F(IntakeTest, ASlowUploadHoldsOnlyWhatHasArrived) {
  Receive(first_, 10, 390);
  ASSERT_TRUE(first_.MayRead(10, 380));
  EXPECT_TRUE(second_.MayRead(10, 380));
}

TEST_F(IntakeTest, OnlyOneSingleCallMayWaitBeyondIt) {
  EXPECT_TRUE(first_.TryHoldRequest(500, true));
  EXPECT_FALSE(second_.TryHoldRequest(1, true));
}

TEST_F(IntakeTest, StreamsThatAllSendAtOnceOverfillItOnlySoFar) {
  EXPECT_TRUE(first_.TryHoldRequest(200 << 20, false));
  EXPECT_TRUE(second_.TryHoldRequest(50 << 20, false));
  EXPECT_FALSE(Intake::Claim(intake_, {}).TryHoldRequest(50 << 20, false));
}

TEST_F(IntakeTest, AnUploadThatHasOnlyBeenAnnouncedDoesNotPassALargeOne) {
  Receive(first_, 100);
  Intake::Claim large(intake_, {});
  ASSERT_FALSE(large.MayRead(10, 395));
  Intake::Claim passer(intake_, {});
  Receive(passer, 20, 50);
  first_.ReserveUpload(0, false);
  second_.ReserveUpload(1, false);
  EXPECT_FALSE(second_.MayRead(10, 50));
  passer.ReserveUpload(0, false);
  EXPECT_TRUE(large.MayRead(10, 395));
}

TEST_F(IntakeTest, UploadsThatAreAllALittleShortStillFinish) {
  first_.ReserveUpload(200, false);
  second_.ReserveUpload(195, false);
  EXPECT_FALSE(first_.MayRead(10, 20));
  WaitUntil([&] { return second_.MayRead(10, 10); });
  EXPECT_FALSE(first_.MayRead(10, 20));
}

TEST_F(IntakeTest, RacingUploadsAllFinishWithinIt) {
  const auto upload = [&](uint32_t seed) {
    std::mt19937 random(seed);
    Intake::Claim claim(intake_, {});
    for (int i = 0; i < 50; ++i) {
      const size_t bytes = 10 * (1 + random() % 40);
      for (size_t held = 0; held < bytes; held += 10) {
        Receive(claim, held + 10, bytes - held);
        ASSERT_LE(intake_.held_bytes(), 400 + 4 * 10);
      }
      claim.ReserveUpload(0, false);
    }
  };
  std::vector<std::jthread> uploads;
  while (uploads.size() < 5) uploads.emplace_back(upload, uploads.size());
}

}  // namespace
}  // namespace fovea::server
