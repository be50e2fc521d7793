#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <type_traits>
#include <vector>

#include "fovea/opencl/cl.h"
#include "fovea/opencl/context.h"
#include "fovea/opencl/device.h"
#include "fovea/opencl/profile.h"

namespace fovea::opencl {

constexpr size_t CeilDiv(size_t count, size_t step) { return (count + step - 1) / step; }
constexpr size_t RoundUp(size_t count, size_t step) { return CeilDiv(count, step) * step; }

class Lane;

// Device memory that grows on demand and is otherwise reused, with a slice for each image that its
// lane is working on. The lane must outlive it. Kernels see a null pointer until it is reserved.
class Buffer {
 public:
  explicit Buffer(Lane& lane) : Buffer(lane, true) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  // For each image. Growing loses the contents of every slice. Throws Error(kLimitExceeded) beyond
  // the device's largest buffer, and as MemoryBudget::Take does.
  void Reserve(size_t bytes);

  // Where an image's slice starts, for a kernel that is launched once and given the whole.
  size_t OffsetOf(size_t image) const { return image * slice_bytes_; }

 protected:
  Buffer(Lane& lane, bool sliced) : lane_(lane), sliced_(sliced) {}

  Lane& lane() const { return lane_; }

 private:
  friend class Lane;

  void Free();
  // The first image's is the whole buffer, from which a kernel can reach the others.
  const cl::Buffer& SliceOf(size_t image) const;

  Lane& lane_;
  bool sliced_;
  cl::Buffer buffer_;
  size_t bytes_ = 0;
  size_t slice_bytes_ = 0;
  mutable std::vector<cl::Buffer> later_slices_;
};

// One that all the images share, in whatever way its kernels are told.
class BatchBuffer : public Buffer {
 public:
  explicit BatchBuffer(Lane& lane) : Buffer(lane, false) {}
};

// A small constant buffer, the same for all images, that is uploaded only when it changes. Between
// one Set and the next, the lane must have finished.
class Table : public Buffer {
 public:
  explicit Table(Lane& lane) : Buffer(lane, false) {}

  template <typename T>
  void Set(const std::vector<T>& entries) {
    SetBytes(std::as_bytes(std::span(entries)));
  }

 private:
  void SetBytes(std::span<const std::byte> bytes);

  std::vector<std::byte> contents_;
};

class Kernel {
 public:
  Kernel(const cl::Program& program, const char* name);

 private:
  friend class Lane;
  cl::Kernel kernel_;
  const char* name_;
  size_t parameters_;
};

// The work-items of a launch.
struct Grid {
  static constexpr double kLeastGroupSamples = 1024;

  size_t groups = 0;
  int group_size = 1;
  size_t traffic_bytes = 0;  // For profiles: the least memory that the launch must move.
  // Its work, if that is more than its traffic and its groups suggest. A sample is a value that is
  // read, with a few dozen operations on it: a few nanoseconds of a CPU core.
  double samples = 0;
};

// A team of `size` work-items for each of `count` things, with this much work on each.
inline Grid Teams(size_t count, int size, double samples_each) {
  return {count, size, 0, samples_each * static_cast<double>(count)};
}

// An in-order command queue. Commands are only queued, unless they say otherwise, so host memory
// that they name must stay until Finish or Download returns. Driver failures throw cl::Error. One
// thread at a time may call it.
//
// No wait for it is long: a launch of more than a step's work is cut into parts, and any launch
// waits for the device first if a step's work is already queued.
class Lane {
 public:
  static constexpr size_t kMostImages = 16;  // That share launches.

  Lane(const Device& device, bool profiling);

  const Device& device() const { return device_; }
  Context& context() const { return device_.context(); }
  const Tuning& tuning() const { return context().tuning(); }
  size_t device_bytes() const { return device_bytes_; }

  // `checkpoint` follows every wait for the device, and may throw to stop the work.
  void SetCheckpoint(std::function<void()> checkpoint) { checkpoint_ = std::move(checkpoint); }

  // Makes the commands that follow serve this many like images, until the next call. They act on
  // all of them, unless Focus has since chosen one, as Upload and Copy need.
  void Share(size_t images);
  void Focus(size_t image);
  size_t images_in_focus() const { return end_image_ - first_image_; }

  // A work-item for each of `count` things, and a few more to fill the last group.
  Grid Items(size_t count, size_t traffic_bytes = 0) const;
  // A grid that fills the device, for a loop up to a count that only the device knows. `samples`
  // is the work if that count is at its greatest.
  Grid Looping(int group_size, double samples = 0) const;

  // Arguments are buffers or plain values, whose types must be the kernel's.
  template <typename... Arguments>
  void Launch(Kernel& kernel, const Grid& grid, const Arguments&... arguments) {
    // The extra parameters of a kernel that images can share are the strides that SLICED adds.
    const bool shared = kernel.parameters_ > sizeof...(arguments);
    const size_t images = shared ? images_in_focus() : 1;
    for (size_t image = first_image_; image < end_image_; image += images) {
      Binding binding = {kernel.kernel_, image, shared};
      (Bind(binding, arguments), ...);
      Enqueue(kernel, grid, images);
    }
  }

  void Upload(const void* source, const Buffer& target, size_t bytes, size_t offset = 0);
  void Copy(const Buffer& source, size_t offset, const Buffer& target, size_t bytes,
            size_t target_offset = 0);
  void Clear(const Buffer& buffer, size_t bytes);
  // Waits for it, and so for everything before it. Each image's bytes follow the last one's.
  void Download(const Buffer& source, void* target, size_t bytes, size_t offset = 0);
  // Does not wait: the bytes are there after the next call that does.
  void DownloadLater(const BatchBuffer& source, void* target, size_t bytes);
  // A Download that later commands run beside. None may write to `source` until FinishDownloads,
  // which waits for the downloads alone.
  void StartDownload(const Buffer& source, void* target, size_t bytes, size_t offset = 0);
  void FinishDownloads();
  void Finish();
  // Finish for error paths, where a second failure would say nothing new.
  void Abandon() noexcept;

  std::vector<CommandTime> TakeProfile();

 private:
  friend class Buffer;

  struct Command {
    const char* name;
    size_t bytes;
    cl::Event event;
  };

  struct Binding {
    cl::Kernel& kernel;
    size_t image;
    bool with_strides;
    cl_uint next_index = 0;
  };

  static void BindBuffer(Binding& binding, const Buffer& buffer);

  template <typename T>
  static void Bind(Binding& binding, const T& argument) {
    if constexpr (std::is_base_of_v<Buffer, T>) {
      BindBuffer(binding, argument);
    } else {
      static_assert(std::is_trivially_copyable_v<T> && !std::is_same_v<T, bool> &&
                    !std::is_same_v<T, double>);
      binding.kernel.setArg(binding.next_index++, sizeof(T), &argument);
    }
  }

  void Enqueue(const Kernel& kernel, const Grid& grid, size_t images);
  void Read(const cl::CommandQueue& queue, const Buffer& source, void* target, size_t bytes,
            size_t offset);
  double StepSamples() const;
  void OnWaited();
  // The event for a command to fill in, or null when not profiling.
  cl::Event* Record(const char* name, size_t bytes);

  Device device_;
  cl::CommandQueue queue_;
  cl::CommandQueue download_queue_;  // The same queue, where nothing is gained by a second.
  cl::Event last_download_;
  bool profiling_;
  std::vector<Command> commands_;
  std::function<void()> checkpoint_;
  double queued_samples_ = 0;
  size_t device_bytes_ = 0;
  size_t images_ = 1;
  size_t first_image_ = 0;  // Those that commands now act on.
  size_t end_image_ = 1;
};

}  // namespace fovea::opencl
