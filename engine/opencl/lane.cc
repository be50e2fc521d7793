#include "fovea/opencl/lane.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

namespace fovea::opencl {

constexpr std::chrono::microseconds kNap(50);
constexpr size_t kMostDepth = 65'000;  // Groups along the third dimension, which drivers limit.

Kernel::Kernel(const cl::Program& program, const char* name) : kernel_(program, name), name_(name) {
  // A kernel that uses many registers may get smaller work-groups than its device's largest.
  const cl::Device device = program.getInfo<CL_PROGRAM_DEVICES>().front();
  const auto require = [&](size_t needed, size_t most, std::string_view what) {
    if (needed <= most) return;
    throw Error(Reason::kUnavailable,
                fmt::format("{} needs {} {}, but the driver allows {}", name, needed, what, most));
  };
  require(kernel_.getWorkGroupInfo<CL_KERNEL_COMPILE_WORK_GROUP_SIZE>(device)[0],
          kernel_.getWorkGroupInfo<CL_KERNEL_WORK_GROUP_SIZE>(device), "work-items in a group");
  require(kernel_.getWorkGroupInfo<CL_KERNEL_LOCAL_MEM_SIZE>(device),
          device.getInfo<CL_DEVICE_LOCAL_MEM_SIZE>(), "bytes of local memory");
}

Lane::Lane(const Device& device, bool profiling)
    : device_(device),
      tuning_(device.tuning()),
      queue_(context().handle(), context().device(), profiling ? CL_QUEUE_PROFILING_ENABLE : 0),
      download_queue_(tuning().overlap_bytes == 0
                          ? queue_
                          : cl::CommandQueue(context().handle(), context().device(),
                                             queue_.getInfo<CL_QUEUE_PROPERTIES>())),
      profiling_(profiling) {}

Grid Lane::Items(size_t count, size_t traffic_bytes) const {
  return {CeilDiv(count, tuning().group_size), tuning().group_size, traffic_bytes};
}

Grid Lane::Looping(int group_size, double samples, Images images) const {
  // About what a GPU's compute unit holds at once; on a CPU, enough groups to even out its threads.
  const size_t groups_per_unit = tuning().shape == KernelShape::kGpu ? 2048 / group_size : 8;
  const size_t groups = CeilDiv(groups_per_unit * context().info().compute_units, images.count);
  return {groups * (1 + static_cast<size_t>(samples / StepSamples())), group_size, 0, samples};
}

double Lane::StepSamples() const {
  return static_cast<double>(tuning().step_samples) * context().info().compute_units;
}

void Lane::Enqueue(const Kernel& kernel, const Grid& grid, size_t images) {
  if (grid.groups == 0) return;
  const auto all_groups = static_cast<double>(grid.groups);
  const double group_samples =
      static_cast<double>(images) *
      std::max({grid.samples / all_groups, static_cast<double>(grid.traffic_bytes) / 2 / all_groups,
                Grid::kLeastGroupSamples});
  const bool in_depth = tuning().shape == KernelShape::kCpu;
  const size_t part_groups =
      std::min(std::max<size_t>(static_cast<size_t>(StepSamples() / group_samples),
                                context().info().compute_units),
               in_depth ? kMostDepth / images : SIZE_MAX);
  const size_t size = grid.group_size;
  for (size_t first = 0; first < grid.groups; first += part_groups) {
    const size_t groups = std::min(part_groups, grid.groups - first);
    const double samples = static_cast<double>(groups) * group_samples;
    if (queued_samples_ > 0 && queued_samples_ + samples > StepSamples()) Finish();
    queued_samples_ += samples;
    // kernels/common/prelude.cl undoes this. PoCL 3.1 aborts if a kernel is running on one queue
    // when another launches it wider than ever before, so in the CPU shape the width never changes.
    const cl::NDRange items =
        in_depth ? cl::NDRange(size, 1, groups * images) : cl::NDRange(groups * size, 1, images);
    queue_.enqueueNDRangeKernel(kernel.kernel_, {first, grid.groups, groups}, items, {size, 1, 1},
                                nullptr,
                                Record(kernel.name_, first == 0 ? images * grid.traffic_bytes : 0));
  }
}

void Lane::Upload(const void* source, const Memory& target, size_t bytes, size_t offset) {
  if (bytes == 0) return;
  queue_.enqueueWriteBuffer(target.handle_, CL_FALSE, offset, bytes, source, nullptr,
                            Record("upload", bytes));
}

void Lane::DownloadLater(const Memory& source, void* target, size_t bytes) {
  queue_.enqueueReadBuffer(source.handle_, CL_FALSE, 0, bytes, target, nullptr,
                           Record("download", bytes));
}

void Lane::Clear(const Memory& memory, size_t bytes) {
  queue_.enqueueFillBuffer(memory.handle_, cl_uint{0}, 0, bytes, nullptr, Record("clear", 0));
}

void Lane::Clear(Images images, const SlicedBuffer& buffer, size_t bytes) {
  Clear(buffer[images.first], (images.count - 1) * buffer.stride() + bytes);
}

void Lane::Copy(const Memory& source, size_t offset, const Memory& target, size_t bytes,
                size_t target_offset) {
  queue_.enqueueCopyBuffer(source.handle_, target.handle_, offset, target_offset, bytes, nullptr,
                           Record("copy", 2 * bytes));
}

void Lane::Download(const Memory& source, void* target, size_t bytes, size_t offset) {
  if (bytes == 0) return;
  Read(queue_, source, target, bytes, offset);
  FinishDownloads();
}

void Lane::StartDownload(const Memory& source, void* target, size_t bytes, size_t offset) {
  if (bytes != 0) Read(download_queue_, source, target, bytes, offset);
}

void Lane::StartDownload(Images images, const SlicedBuffer& source, void* target, size_t bytes) {
  Read(download_queue_, source[images.first], target, bytes, 0, images.count, source.stride());
}

void Lane::Read(const cl::CommandQueue& queue, const Memory& source, void* target, size_t bytes,
                size_t offset, size_t runs, size_t stride) {
  std::vector<cl::Event> after;
  if (queue != queue_) {
    queue_.enqueueMarkerWithWaitList(nullptr, &after.emplace_back());
    queue_.flush();
  } else if (last_download_() != nullptr) {
    after.push_back(last_download_);
  }
  cl::Event done;
  if (runs == 1) {
    queue.enqueueReadBuffer(source.handle_, CL_FALSE, offset, bytes, target, &after, &done);
  } else {
    queue.enqueueReadBufferRect(source.handle_, CL_FALSE, {offset, 0, 0}, {0, 0, 0},
                                {bytes, runs, 1}, stride, 0, bytes, 0, target, &after, &done);
  }
  queue.flush();
  if (cl::Event* const recorded = Record("download", bytes)) *recorded = done;
  last_download_ = std::move(done);
}

void Lane::FinishDownloads() {
  const cl::Event done = std::exchange(last_download_, {});
  if (done() == nullptr) return;
  // A thread that waits in a GPU's driver spins. That is the quickest for a lone image, but under
  // load the device has other lanes' work to get on with, and decoding needs the core.
  const Context::Waiter waiter(context());
  if (waiter.has_company()) {
    queue_.flush();
    while (done.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>() > CL_COMPLETE)
      std::this_thread::sleep_for(kNap);
  }
  done.wait();  // It throws if the command failed.
  OnWaited();
}

void Lane::Finish() {
  queue_.finish();
  OnWaited();
}

void Lane::OnWaited() {
  queued_samples_ = 0;
  if (checkpoint_) checkpoint_();
}

void Lane::Abandon() noexcept {
  clFinish(queue_());
  clFinish(download_queue_());
  if (last_download_() != nullptr) clReleaseEvent(std::exchange(last_download_(), nullptr));
  queued_samples_ = 0;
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
