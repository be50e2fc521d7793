#include "fovea/opencl/lane.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

namespace fovea::opencl {

constexpr std::chrono::microseconds kNap(50);

void Buffer::Reserve(size_t bytes) {
  if (bytes <= bytes_) return;
  const DeviceInfo& device = lane_.context().info();
  if (bytes > device.max_allocation_bytes) {
    throw Error(
        Reason::kLimitExceeded,
        fmt::format(
            "the image needs a buffer of {} MiB but {} allows {} MiB; shrink it with max_size",
            CeilDiv(bytes, 1 << 20), device.name, device.max_allocation_bytes >> 20));
  }
  buffer_ = cl::Buffer();  // First, so that the old and the new are never held together.
  lane_.device_bytes_ -= std::exchange(bytes_, 0);
  const size_t rounded = std::min<size_t>(SizeClass(bytes), device.max_allocation_bytes);
  buffer_ = cl::Buffer(lane_.context().handle(), CL_MEM_READ_WRITE, rounded);
  bytes_ = rounded;
  lane_.device_bytes_ += rounded;
}

Buffer::~Buffer() { lane_.device_bytes_ -= bytes_; }

void Table::SetBytes(std::span<const std::byte> bytes) {
  if (std::ranges::equal(bytes, contents_)) return;
  Reserve(bytes.size());
  contents_.assign(bytes.begin(), bytes.end());
  lane().Upload(contents_.data(), *this, contents_.size());
}

Lane::Lane(const Device& device, bool profiling)
    : device_(device),
      queue_(context().handle(), context().device(), profiling ? CL_QUEUE_PROFILING_ENABLE : 0),
      profiling_(profiling) {}

Grid Lane::Items(size_t count, size_t traffic_bytes) const {
  return {CeilDiv(count, tuning().group_size), tuning().group_size, traffic_bytes};
}

Grid Lane::Looping(int group_size) const {
  // About what a GPU's compute unit holds at once; on a CPU, enough groups to even out its threads.
  const size_t groups_per_unit = tuning().shape == KernelShape::kGpu ? 2048 / group_size : 8;
  return {groups_per_unit * context().info().compute_units, group_size};
}

void Lane::Enqueue(const Kernel& kernel, const Grid& grid) {
  if (grid.groups == 0) return;
  queue_.enqueueNDRangeKernel(kernel.kernel_, cl::NullRange, grid.groups * grid.group_size,
                              grid.group_size, nullptr, Record(kernel.name_, grid.traffic_bytes));
}

void Lane::Upload(const void* source, const Buffer& target, size_t bytes, size_t offset) {
  if (bytes == 0) return;
  queue_.enqueueWriteBuffer(target.handle(), CL_FALSE, offset, bytes, source, nullptr,
                            Record("upload", bytes));
}

void Lane::Clear(const Buffer& buffer, size_t bytes) {
  queue_.enqueueFillBuffer(buffer.handle(), cl_uint{0}, 0, bytes, nullptr, Record("clear", 0));
}

void Lane::Copy(const Buffer& source, size_t offset, const Buffer& target, size_t bytes) {
  queue_.enqueueCopyBuffer(source.handle(), target.handle(), offset, 0, bytes, nullptr,
                           Record("copy", 2 * bytes));
}

void Lane::Download(const Buffer& source, void* target, size_t bytes, size_t offset) {
  if (bytes == 0) return;
  // A thread that waits in a GPU's driver spins. That is the quickest for a lone image, but under
  // load the device has other lanes' work to get on with, and decoding needs the core.
  const Context::Waiter waiter(context());
  const bool nap = waiter.has_company() && !profiling_;
  cl::Event done;
  queue_.enqueueReadBuffer(source.handle(), nap ? CL_FALSE : CL_TRUE, offset, bytes, target,
                           nullptr, nap ? &done : Record("download", bytes));
  if (!nap) return;
  queue_.flush();
  while (done.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>() > CL_COMPLETE)
    std::this_thread::sleep_for(kNap);
  done.wait();  // It throws if the command failed.
}

void Lane::Finish() { queue_.finish(); }

void Lane::Abandon() noexcept {
  clFinish(queue_());
  commands_.clear();
}

cl::Event* Lane::Record(const char* name, size_t bytes) {
  return profiling_ ? &commands_.emplace_back(Command{name, bytes, {}}).event : nullptr;
}

std::vector<CommandTime> Lane::TakeProfile() {
  Finish();
  std::vector<CommandTime> times;
  for (const Command& command : std::exchange(commands_, {})) {
    const cl_ulong nanoseconds = command.event.getProfilingInfo<CL_PROFILING_COMMAND_END>() -
                                 command.event.getProfilingInfo<CL_PROFILING_COMMAND_START>();
    times.push_back({command.name, static_cast<double>(nanoseconds) * 1e-6, command.bytes});
  }
  return times;
}

}  // namespace fovea::opencl
