// The calls of one run on one connection. Only link.cc sees gRPC.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "fovea/client/internal/channel.h"
#include "fovea/load/sample.h"

namespace fovea::load {

struct LinkSettings {
  Method method = Method::kSingle;
  Seconds timeout{};  // For each image, from when it is due.
  std::string token;
};

// Any thread may call it. Nothing is ever sent twice.
class Link {
 public:
  // `done` gets each image's sample on a thread of the link's own, and may call Send.
  Link(std::shared_ptr<grpc::Channel> channel, LinkSettings settings,
       std::function<void(Link&, const Sample&)> done);
  // Cancels the images that are in flight, which get no sample.
  ~Link();

  // Does not wait. `payload` must outlive the channel, which borrows its bytes.
  void Send(const Payload& payload, Clock::time_point due);

 private:
  class Call;
  class Impl;

  std::unique_ptr<Impl> impl_;
};

// Gives the channel until `timeout` to connect, so that no image pays for a handshake.
void Connect(grpc::Channel& channel, Seconds timeout);

}  // namespace fovea::load
