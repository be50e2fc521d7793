#pragma once

#include <grpcpp/support/byte_buffer.h>

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>
#include <string_view>

namespace fovea::server {

// Memory that the process which started the server has mapped too. An Extract call may name a slot
// of it, which then carries the raw pixels and the responses in place of the socket. The other
// process may write to it at any time, so no size or place is ever read from it.
// docs/architecture.md has the layout. Any thread may call it.
class SharedMemory {
 public:
  static constexpr std::string_view kHeader = "fovea-shared-slot";

  struct Slot {
    uint64_t* current_key = nullptr;  // That of the call which the client has given the slot to.
    uint64_t key = 0;
    std::span<const std::byte> pixels;
    std::span<std::byte> responses;  // The room that is left for them.

    bool is_ours() const;
  };

  // Takes a memfd that is sealed against shrinking. The mapping lasts as long as the process, since
  // a cancelled call's pixels may be read until the decoders stop.
  explicit SharedMemory(int fd);

  // The slot that a call's header names. Throws Error(kInvalidRequest), unless the header has the
  // slot's key, which only a caller that has mapped the memory can know.
  Slot Find(std::string_view header) const;

  // Adds a response to the slot. False if it does not fit, and then no later one will.
  bool Append(Slot& slot, const grpc::ByteBuffer& message);

 private:
  std::span<std::byte> bytes_;
  std::mutex writing_;
};

}  // namespace fovea::server
