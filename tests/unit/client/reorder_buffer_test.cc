#include "fovea/cli/reorder_buffer.h"

#include <gtest/gtest.h>

#include <future>
#include <stdexcept>
#include <string>

namespace fovea::cli {
namespace {

TEST(ReorderBuffer, RunsTasksInOrderHoweverTheyArrive) {
  ReorderBuffer buffer(8);
  std::string done;
  for (const size_t index : {2, 0, 3, 1, 5}) {
    buffer.Add(index, [&done, index] { done += std::to_string(index); });
  }
  EXPECT_EQ(done, "0123");
}

TEST(ReorderBuffer, RunsNothingAfterATaskThatThrew) {
  ReorderBuffer buffer(8);
  buffer.Add(1, [] { FAIL(); });
  EXPECT_THROW(buffer.Add(0, [] { throw std::runtime_error("full"); }), std::runtime_error);
  buffer.Add(2, [] { FAIL(); });
}

TEST(ReorderBuffer, HoldsBackWorkBeyondTheWindowUntilThereIsRoomOrItIsStopped) {
  ReorderBuffer buffer(2);
  EXPECT_TRUE(buffer.WaitForRoom(2));
  auto next = std::async(std::launch::async, [&] { return buffer.WaitForRoom(3); });
  auto beyond = std::async(std::launch::async, [&] { return buffer.WaitForRoom(4); });
  buffer.Add(0, [] {});
  EXPECT_TRUE(next.get());
  EXPECT_EQ(beyond.wait_for(std::chrono::milliseconds(20)), std::future_status::timeout);
  buffer.Stop();
  EXPECT_FALSE(beyond.get());
}

}  // namespace
}  // namespace fovea::cli
