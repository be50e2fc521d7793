#include "fovea/cli/turns.h"

#include <gtest/gtest.h>

#include <future>
#include <stdexcept>
#include <string>

namespace fovea::cli {
namespace {

TEST(Turns, RunsTasksInOrderHoweverTheyArrive) {
  Turns turns(8);
  std::string done;
  for (const size_t index : {2, 0, 3, 1, 5}) {
    turns.Add(index, [&done, index] { done += std::to_string(index); });
  }
  EXPECT_EQ(done, "0123");
}

TEST(Turns, RunsNothingAfterATaskThatThrew) {
  Turns turns(8);
  turns.Add(1, [] { FAIL(); });
  EXPECT_THROW(turns.Add(0, [] { throw std::runtime_error("full"); }), std::runtime_error);
  turns.Add(2, [] { FAIL(); });
}

TEST(Turns, HoldsBackWorkBeyondTheWindowUntilThereIsRoomOrItIsStopped) {
  Turns turns(2);
  EXPECT_TRUE(turns.WaitForRoom(2));
  auto next = std::async(std::launch::async, [&] { return turns.WaitForRoom(3); });
  auto beyond = std::async(std::launch::async, [&] { return turns.WaitForRoom(4); });
  turns.Add(0, [] {});
  EXPECT_TRUE(next.get());
  EXPECT_EQ(beyond.wait_for(std::chrono::milliseconds(20)), std::future_status::timeout);
  turns.Stop();
  EXPECT_FALSE(beyond.get());
}

}  // namespace
}  // namespace fovea::cli
