#pragma once

#include <grpcpp/resource_quota.h>

#include <cstddef>
#include <mutex>
#include <stop_token>
#include <thread>

namespace fovea::server {

// The memory in which gRPC keeps what has arrived but not been read. Past it, gRPC cancels calls at
// random. A stream that the server has paused still receives a flow-control window, which is no
// fault of its own, so each open call adds room for one. Any thread may call it.
//
// gRPC 1.51 shrinks those windows as soon as any of a quota is used, and resets a stream that is
// half-closed while its window is below zero. So gRPC is told of the quota only while the whole
// heap is larger than it.
class ReceiveQuota {
 public:
  // `message_bytes` is the room for messages that are still arriving.
  explicit ReceiveQuota(size_t message_bytes);

  const grpc::ResourceQuota& get() const { return quota_; }

  void CallStarted();
  void CallEnded();

 private:
  void WatchHeap(const std::stop_token& stop);
  size_t Bytes() const;

  const size_t message_bytes_;
  std::mutex mutex_;
  size_t calls_ = 0;
  bool enforced_ = false;
  grpc::ResourceQuota quota_;
  std::jthread watcher_;
};

}  // namespace fovea::server
