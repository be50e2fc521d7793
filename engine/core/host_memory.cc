#include "fovea/core/host_memory.h"

#include <fmt/core.h>

#include <new>

#include "fovea/core/error.h"

namespace fovea {

HostBlock AllocateOnHeap(size_t bytes) {
  void* memory = ::operator new(bytes, std::nothrow);
  if (memory == nullptr) {
    throw Error(Reason::kOutOfMemory,
                fmt::format("could not allocate {} bytes of host memory", bytes));
  }
  return {static_cast<std::byte*>(memory), [](std::byte* block) { ::operator delete(block); }};
}

}  // namespace fovea
