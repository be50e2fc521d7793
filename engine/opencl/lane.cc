#include "fovea/opencl/lane.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

namespace fovea::opencl {

constexpr std::chrono::microseconds kNap(50);
constexpr size_t kMostDepth = 65'000;  // Groups along the third dimension, which drivers limit.

void Buffer::Reserve(size_t bytes) {
  const size_t slices = sliced_ ? lane_.images_ : 1;
  if (bytes <= slice_bytes_ && slices * slice_bytes_ <= bytes_) return;
  const DeviceInfo& device = lane_.context().info();
  // Size classes are multiples of 4096, which aligns slices well enough for any device.
  const size_t slice_bytes = SizeClass(bytes);
  const size_t needed = (slices - 1) * slice_bytes + bytes;
  if (needed > device.max_allocation_bytes) {
    throw Error(
        Reason::kLimitExceeded,
        fmt::format(
            "the image needs a buffer of {} MiB but {} allows {} MiB; shrink it with max_size",
            CeilDiv(needed, 1 << 20), device.name, device.max_allocation_bytes >> 20));
  }
  later_slices_.clear();
  slice_bytes_ = std::min<size_t>(slice_bytes, device.max_allocation_bytes);
  const size_t rounded = std::min<size_t>(slices * slice_bytes, device.max_allocation_bytes);
  if (rounded <= bytes_) return;
  Free();  // First, so that the old and the new are never held together.
  lane_.context().budget().Take(rounded);
  bytes_ = rounded;
  lane_.device_bytes_ += rounded;
  buffer_ = cl::Buffer(lane_.context().handle(), CL_MEM_READ_WRITE, rounded);
}

void Buffer::Free() {
  buffer_ = cl::Buffer();
  lane_.context().budget().Return(bytes_);
  lane_.device_bytes_ -= std::exchange(bytes_, 0);
}

const cl::Buffer& Buffer::SliceOf(size_t image) const {
  if (image == 0 || !sliced_ || bytes_ == 0) return buffer_;
  while (later_slices_.size() < image) {
    const cl_buffer_region region = {(later_slices_.size() + 1) * slice_bytes_, slice_bytes_};
    later_slices_.push_back(
        cl::Buffer(buffer_).createSubBuffer(0, CL_BUFFER_CREATE_TYPE_REGION, &region));
  }
  return later_slices_[image - 1];
}

Buffer::~Buffer() {
  lane_.context().budget().Return(bytes_);
  lane_.device_bytes_ -= bytes_;
}

void Table::SetBytes(std::span<const std::byte> bytes) {
  if (std::ranges::equal(bytes, contents_)) return;
  Reserve(bytes.size());
  contents_.assign(bytes.begin(), bytes.end());
  lane().Upload(contents_.data(), *this, contents_.size());
}

Kernel::Kernel(const cl::Program& program, const char* name)
    : kernel_(program, name), name_(name), parameters_(kernel_.getInfo<CL_KERNEL_NUM_ARGS>()) {}

Lane::Lane(const Device& device, bool profiling)
    : device_(device),
      queue_(context().handle(), context().device(), profiling ? CL_QUEUE_PROFILING_ENABLE : 0),
      download_queue_(tuning().overlap_bytes == 0
                          ? queue_
                          : cl::CommandQueue(context().handle(), context().device(),
                                             queue_.getInfo<CL_QUEUE_PROPERTIES>())),
      profiling_(profiling) {}

void Lane::Share(size_t images) {
  first_image_ = 0;
  end_image_ = images_ = images;
}

void Lane::Focus(size_t image) {
  first_image_ = image;
  end_image_ = image + 1;
}

Grid Lane::Items(size_t count, size_t traffic_bytes) const {
  return {CeilDiv(count, tuning().group_size), tuning().group_size, traffic_bytes};
}

Grid Lane::Looping(int group_size, double samples) const {
  // About what a GPU's compute unit holds at once; on a CPU, enough groups to even out its threads.
  const size_t groups_per_unit = tuning().shape == KernelShape::kGpu ? 2048 / group_size : 8;
  const size_t groups =
      CeilDiv(groups_per_unit * context().info().compute_units, images_in_focus());
  return {groups * (1 + static_cast<size_t>(samples / StepSamples())), group_size, 0, samples};
}

double Lane::StepSamples() const {
  return static_cast<double>(tuning().step_samples) * context().info().compute_units;
}

void Lane::BindBuffer(Binding& binding, const Buffer& buffer) {
  binding.kernel.setArg(binding.next_index++, buffer.SliceOf(binding.image));
  if (binding.with_strides && buffer.sliced_)
    binding.kernel.setArg(binding.next_index++, cl_ulong{buffer.slice_bytes_});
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

void Lane::Upload(const void* source, const Buffer& target, size_t bytes, size_t offset) {
  if (bytes == 0) return;
  queue_.enqueueWriteBuffer(target.SliceOf(first_image_), CL_FALSE, offset, bytes, source, nullptr,
                            Record("upload", bytes));
}

void Lane::DownloadLater(const BatchBuffer& source, void* target, size_t bytes) {
  queue_.enqueueReadBuffer(source.buffer_, CL_FALSE, 0, bytes, target, nullptr,
                           Record("download", bytes));
}

void Lane::Clear(const Buffer& buffer, size_t bytes) {
  const size_t span = (images_in_focus() - 1) * buffer.slice_bytes_ + bytes;
  queue_.enqueueFillBuffer(buffer.SliceOf(first_image_), cl_uint{0}, 0, span, nullptr,
                           Record("clear", 0));
}

void Lane::Copy(const Buffer& source, size_t offset, const Buffer& target, size_t bytes,
                size_t target_offset) {
  queue_.enqueueCopyBuffer(source.SliceOf(first_image_), target.SliceOf(first_image_), offset,
                           target_offset, bytes, nullptr, Record("copy", 2 * bytes));
}

void Lane::Download(const Buffer& source, void* target, size_t bytes, size_t offset) {
  if (bytes == 0) return;
  Read(queue_, source, target, bytes, offset);
  FinishDownloads();
}

void Lane::StartDownload(const Buffer& source, void* target, size_t bytes, size_t offset) {
  if (bytes != 0) Read(download_queue_, source, target, bytes, offset);
}

void Lane::Read(const cl::CommandQueue& queue, const Buffer& source, void* target, size_t bytes,
                size_t offset) {
  std::vector<cl::Event> after;
  if (queue != queue_) {
    queue_.enqueueMarkerWithWaitList(nullptr, &after.emplace_back());
    queue_.flush();
  } else if (last_download_() != nullptr) {
    after.push_back(last_download_);
  }
  cl::Event done;
  if (images_in_focus() == 1) {
    queue.enqueueReadBuffer(source.SliceOf(first_image_), CL_FALSE, offset, bytes, target, &after,
                            &done);
  } else {
    queue.enqueueReadBufferRect(source.buffer_, CL_FALSE, {offset, 0, 0}, {0, 0, 0},
                                {bytes, images_in_focus(), 1}, source.slice_bytes_, 0, bytes, 0,
                                target, &after, &done);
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
