#include "fovea/rpc/receive_quota.h"

#include <malloc.h>

#include <chrono>
#include <condition_variable>

namespace fovea::server {
namespace {

constexpr int kReflectionThreads = 32;
constexpr size_t kWindowBytes = size_t{5} << 20;  // gRPC's usual 4 MiB, and its slack.
constexpr size_t kUnlimited = size_t{1} << 60;
constexpr std::chrono::milliseconds kWatchInterval(100);

size_t HeapBytes() {
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

}  // namespace

ReceiveQuota::ReceiveQuota(size_t message_bytes) : message_bytes_(message_bytes) {
  quota_.Resize(kUnlimited).SetMaxThreads(kReflectionThreads);
  watcher_ = std::jthread([this](const std::stop_token& stop) { WatchHeap(stop); });
}

void ReceiveQuota::CallStarted() {
  const std::lock_guard lock(mutex_);
  ++calls_;
  if (enforced_) quota_.Resize(Bytes());
}

void ReceiveQuota::CallEnded() {
  const std::lock_guard lock(mutex_);
  --calls_;
  if (enforced_) quota_.Resize(Bytes());
}

void ReceiveQuota::WatchHeap(const std::stop_token& stop) {
  std::condition_variable_any timer;
  std::unique_lock lock(mutex_);
  while (!timer.wait_for(lock, stop, kWatchInterval, [&] { return stop.stop_requested(); })) {
    if (calls_ == 0 && !enforced_) continue;
    lock.unlock();
    const size_t heap = HeapBytes();
    lock.lock();
    enforced_ = calls_ > 0 && heap > Bytes();
    quota_.Resize(enforced_ ? Bytes() : kUnlimited);
  }
}

size_t ReceiveQuota::Bytes() const { return message_bytes_ + calls_ * kWindowBytes; }

}  // namespace fovea::server
