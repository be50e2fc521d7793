#include "fovea/rpc/shared_memory.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <sstream>
#include <string>
#include <vector>

#include "fovea/core/error.h"
#include "fovea/net/unique_fd.h"

namespace fovea::server {
namespace {

constexpr size_t kSlots = 4;
constexpr size_t kPixelsStart = 64;
// It follows the first slot's key, and tells the client that this server knows the layout.
constexpr std::string_view kGreeting = "fovea slots 1";

using Length = uint32_t;

void Put(std::span<std::byte>& room, const void* data, size_t bytes) {
  std::memcpy(room.data(), data, bytes);
  room = room.subspan(bytes);
}

// 0 if a page could go missing, as one that is cut off or a huge one can: touching it would kill
// us.
off_t SafeSize(int fd) {
  struct statfs system = {};
  const int seals = fcntl(fd, F_GET_SEALS);
  const bool is_safe = seals >= 0 && (seals & F_SEAL_SHRINK) != 0 && fstatfs(fd, &system) == 0 &&
                       system.f_type == TMPFS_MAGIC;
  return is_safe ? lseek(fd, 0, SEEK_END) : 0;
}

}  // namespace

bool SharedMemory::Slot::is_ours() const {
  return key != 0 && std::atomic_ref(*current_key).load() == key;
}

SharedMemory::SharedMemory(int fd) {
  const UniqueFd owner(fd);
  constexpr size_t kUnit = kSlots * 2 * kPixelsStart;  // Each half of a slot is then aligned.
  const off_t size = SafeSize(fd);
  void* const start = size <= 0 || size % kUnit != 0
                          ? MAP_FAILED
                          : mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (start == MAP_FAILED) {
    throw Error(Reason::kInvalidOption,
                fmt::format("cannot map descriptor {}; --shared-memory-fd takes a writable memfd "
                            "of a multiple of {} bytes that is sealed against shrinking",
                            fd, kUnit));
  }
  bytes_ = {static_cast<std::byte*>(start), static_cast<size_t>(size)};
  std::memcpy(&bytes_[sizeof(Slot::key)], kGreeting.data(), kGreeting.size());
}

SharedMemory::Slot SharedMemory::Find(std::string_view header) const {
  uint64_t index = 0;
  uint64_t key = 0;
  uint64_t pixel_bytes = 0;
  std::istringstream fields{std::string(header)};
  fields >> index >> key >> pixel_bytes;
  const size_t half = bytes_.size() / kSlots / 2;
  if (!fields.fail() && fields.eof() && index < kSlots && pixel_bytes <= half - kPixelsStart) {
    const std::span<std::byte> bytes = bytes_.subspan(index * 2 * half, 2 * half);
    const Slot slot = {reinterpret_cast<uint64_t*>(bytes.data()), key,
                       bytes.subspan(kPixelsStart, pixel_bytes), bytes.last(half)};
    if (slot.is_ours()) return slot;
  }
  throw Error(Reason::kInvalidRequest,
              fmt::format("the header {} names no slot that is this call's", kHeader));
}

bool SharedMemory::Append(Slot& slot, const grpc::ByteBuffer& message) {
  if (slot.responses.empty()) return false;
  // A client that cancels gives the slot to its next call, perhaps before we hear of that. The
  // key keeps the old call from starting to write, and the mutex lets it finish first.
  const std::lock_guard lock(writing_);
  if (!slot.is_ours()) return false;
  std::vector<grpc::Slice> slices;
  const bool fits =
      message.Length() + 2 * sizeof(Length) <= slot.responses.size() && message.Dump(&slices).ok();
  if (fits) {
    const auto length = static_cast<Length>(message.Length());
    Put(slot.responses, &length, sizeof(length));
    for (const grpc::Slice& slice : slices) Put(slot.responses, slice.begin(), slice.size());
  }
  std::ranges::fill(slot.responses.first(sizeof(Length)), std::byte{0});  // The end, for now.
  if (!fits) slot.responses = {};
  return fits;
}

}  // namespace fovea::server
