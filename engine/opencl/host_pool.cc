#include "fovea/opencl/host_pool.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace fovea::opencl {

size_t SizeClass(size_t bytes) {
  const size_t step = std::max<size_t>(std::bit_floor(bytes) / 8, 4096);
  return std::max(step, (bytes + step - 1) / step * step);
}

// OpenCL has no call that pins memory, but drivers pin a mapped CL_MEM_ALLOC_HOST_PTR buffer.
class HostPool::Mapping {
 public:
  Mapping(const cl::Context& context, cl::CommandQueue queue, size_t bytes)
      : queue_(std::move(queue)),
        buffer_(context, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, bytes),
        data_(queue_.enqueueMapBuffer(buffer_, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, bytes)),
        bytes_(bytes) {}
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() {
    // These fail only on a lost device, where there is nothing left to do about it.
    clEnqueueUnmapMemObject(queue_(), buffer_(), data_, 0, nullptr, nullptr);
    clFinish(queue_());
  }

  std::byte* data() const { return static_cast<std::byte*>(data_); }
  size_t bytes() const { return bytes_; }

 private:
  cl::CommandQueue queue_;
  cl::Buffer buffer_;
  void* data_;
  size_t bytes_;
};

HostPool::HostPool(const cl::Context& context, const cl::Device& device, size_t max_idle_bytes)
    : context_(context),
      queue_(context, device),
      max_allocation_bytes_(device.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>()),
      max_idle_bytes_(max_idle_bytes) {}

HostPool::~HostPool() = default;

HostBlock HostPool::Allocate(size_t bytes) {
  // Pinning for a single use takes longer than it saves.
  if (SizeClass(bytes) > std::min(max_allocation_bytes_, max_idle_bytes_)) {
    return AllocateOnHeap(bytes);
  }
  const auto mapping = Take(bytes);
  return {mapping->data(), [pool = shared_from_this(), mapping, bytes](std::byte*) {
            pool->Recycle(mapping, bytes);
          }};
}

size_t HostPool::pinned_bytes() const {
  const std::scoped_lock lock(mutex_);
  return idle_bytes_ + asked_bytes_ + slack_bytes_;
}

void HostPool::ReleaseIdle() {
  Mappings surplus;  // Unpinned after the lock is released.
  const std::scoped_lock lock(mutex_);
  surplus.swap(idle_);
  idle_bytes_ = 0;
}

HostPool::Mappings::iterator HostPool::Take(size_t bytes) {
  const size_t rounded = SizeClass(bytes);
  Mappings surplus;
  std::unique_lock lock(mutex_);
  const auto fit = std::ranges::find_if(idle_, [&](const Mapping& mapping) {
    return mapping.bytes() >= rounded && mapping.bytes() <= rounded + rounded / 2;
  });
  if (fit != idle_.end()) {
    idle_bytes_ -= fit->bytes();
    busy_.splice(busy_.begin(), idle_, fit);
  } else {
    lock.unlock();
    Mappings fresh;
    fresh.emplace_back(context_, queue_, rounded);
    lock.lock();
    busy_.splice(busy_.begin(), fresh);
  }
  asked_bytes_ += bytes;
  slack_bytes_ += busy_.front().bytes() - bytes;
  surplus = TakeSurplus();
  return busy_.begin();
}

void HostPool::Recycle(Mappings::iterator mapping, size_t bytes) {
  Mappings surplus;
  const std::scoped_lock lock(mutex_);
  asked_bytes_ -= bytes;
  slack_bytes_ -= mapping->bytes() - bytes;
  idle_bytes_ += mapping->bytes();
  idle_.splice(idle_.begin(), busy_, mapping);
  surplus = TakeSurplus();
}

// The caller unpins them once it has released the lock.
HostPool::Mappings HostPool::TakeSurplus() {
  Mappings surplus;
  while (!idle_.empty() && idle_bytes_ + slack_bytes_ > max_idle_bytes_) {
    idle_bytes_ -= idle_.back().bytes();
    surplus.splice(surplus.end(), idle_, std::prev(idle_.end()));
  }
  return surplus;
}

}  // namespace fovea::opencl
