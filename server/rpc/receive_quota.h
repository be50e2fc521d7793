#pragma once

#include <grpcpp/resource_quota.h>

#include <cstddef>
#include <mutex>

namespace fovea::server {

// The memory in which gRPC keeps what has arrived but not been read. Past it, gRPC cancels calls at
// random. A stream that the server has paused still receives a flow-control window, which is no
// fault of its own, so each open call adds room for one. Any thread may call it.
class ReceiveQuota {
 public:
  // `message_bytes` is the room for messages that are still arriving.
  explicit ReceiveQuota(size_t message_bytes) : bytes_(message_bytes) {
    quota_.Resize(bytes_).SetMaxThreads(kReflectionThreads);
  }

  const grpc::ResourceQuota& get() const { return quota_; }

  void CallStarted() {
    const std::lock_guard lock(mutex_);
    quota_.Resize(bytes_ += kWindowBytes);
  }
  void CallEnded() {
    const std::lock_guard lock(mutex_);
    quota_.Resize(bytes_ -= kWindowBytes);
  }

 private:
  static constexpr int kReflectionThreads = 32;
  static constexpr size_t kWindowBytes = size_t{5} << 20;  // gRPC's usual 4 MiB, and its slack.

  std::mutex mutex_;
  size_t bytes_;
  grpc::ResourceQuota quota_;
};

}  // namespace fovea::server
