#include "fovea/client/internal/retry.h"

#include <gmock/gmock.h>

namespace fovea::client::internal {
namespace {

TEST(BackoffTest, DoublesUpToTheCapAndNeverUndercutsTheServer) {
  const RetrySettings settings = {
      .max_retries = 500, .first_delay = milliseconds(100), .max_delay = milliseconds(1000)};
  Backoff backoff;
  const auto next = [&](int asked_ms) {
    return backoff.After({Reason::kUnavailable, "", milliseconds(asked_ms)}, settings)
        .value()
        .count();
  };
  const auto about = [](int ms) {
    return ::testing::AllOf(::testing::Ge(ms), ::testing::Le(ms * 5 / 4));
  };
  EXPECT_THAT(next(9000), about(9000));
  for (const int ms : {200, 400, 800}) EXPECT_THAT(next(5), about(ms));
  while (backoff.retries() < 500) EXPECT_THAT(next(0), about(1000));
}

TEST(BackoffTest, FullServerUsesUpNoRetryAndStartsTheCountAgain) {
  const RetrySettings settings = {.max_retries = 1};
  const TransientError stopping(Reason::kUnavailable, "stopping");
  Backoff backoff;
  EXPECT_TRUE(backoff.After(stopping, settings));
  for (int i = 0; i < 100; ++i) EXPECT_TRUE(backoff.After({Reason::kOverloaded, "full"}, settings));
  EXPECT_TRUE(backoff.After(stopping, settings));
  EXPECT_FALSE(backoff.After(stopping, settings));
}

}  // namespace
}  // namespace fovea::client::internal
