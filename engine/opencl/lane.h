#pragma once

#include <cstddef>
#include <functional>
#include <type_traits>
#include <vector>

#include "fovea/opencl/buffer.h"
#include "fovea/opencl/cl.h"
#include "fovea/opencl/context.h"
#include "fovea/opencl/device.h"
#include "fovea/opencl/profile.h"

namespace fovea::opencl {

class Kernel {
 public:
  // Throws Error(kUnavailable) if it needs larger work-groups or more local memory than it can
  // have.
  Kernel(const cl::Program& program, const char* name);

 private:
  friend class Lane;
  cl::Kernel kernel_;
  const char* name_;
};

// The work-items of a launch, for each image that it serves.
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
  Lane(const Device& device, bool profiling);

  const Device& device() const { return device_; }
  Context& context() const { return device_.context(); }
  const Tuning& tuning() const { return tuning_; }
  size_t device_bytes() const { return device_bytes_; }

  // Whatever holds the lane's kernels or buffers must have been destroyed.
  void Retune(const Tuning& tuning) { tuning_ = tuning; }
  cl::Program Program(std::initializer_list<std::string_view> files) const {
    return context().Program(tuning_, files);
  }

  // `checkpoint` follows every wait for the device, and may throw to stop the work.
  void SetCheckpoint(std::function<void()> checkpoint) { checkpoint_ = std::move(checkpoint); }

  // A work-item for each of `count` things, and a few more to fill the last group.
  Grid Items(size_t count, size_t traffic_bytes = 0) const;
  // A grid that fills the device, for a loop up to a count that only the device knows. `samples`
  // is the work if that count is at its greatest.
  Grid Looping(int group_size, double samples = 0, Images images = {}) const;

  // Arguments are Memory or plain values, whose types must be the kernel's.
  template <typename... Arguments>
  void Launch(Kernel& kernel, const Grid& grid, const Arguments&... arguments) {
    static_assert(!(std::is_base_of_v<SlicedBuffer, Arguments> || ...), "give an image's slice");
    LaunchOn({}, kernel, grid, arguments...);
  }

  // One launch for several images, which also takes a SlicedBuffer for each SLICED parameter.
  template <typename... Arguments>
  void LaunchOn(Images images, Kernel& kernel, const Grid& grid, const Arguments&... arguments) {
    cl_uint index = 0;
    (Bind(kernel.kernel_, index, images, arguments), ...);
    Enqueue(kernel, grid, images.count);
  }

  void Upload(const void* source, const Memory& target, size_t bytes, size_t offset = 0);
  void Copy(const Memory& source, size_t offset, const Memory& target, size_t bytes,
            size_t target_offset = 0);
  void Clear(const Memory& memory, size_t bytes);
  void Clear(Images images, const SlicedBuffer& buffer, size_t bytes);
  // Waits for it, and so for everything before it.
  void Download(const Memory& source, void* target, size_t bytes, size_t offset = 0);
  // Does not wait: the bytes are there after the next call that does.
  void DownloadLater(const Memory& source, void* target, size_t bytes);
  // A Download that later commands run beside. None may write to `source` until FinishDownloads,
  // which waits for the downloads alone.
  void StartDownload(const Memory& source, void* target, size_t bytes, size_t offset = 0);
  // The same from the start of several slices. Each image's bytes follow the last one's.
  void StartDownload(Images images, const SlicedBuffer& source, void* target, size_t bytes);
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

  template <typename T>
  static void Bind(cl::Kernel& kernel, cl_uint& index, Images images, const T& argument) {
    if constexpr (std::is_base_of_v<SlicedBuffer, T>) {
      kernel.setArg(index++, argument[images.first].handle_);
      kernel.setArg(index++, cl_ulong{argument.stride()});
    } else if constexpr (std::is_base_of_v<Memory, T>) {
      kernel.setArg(index++, argument.handle_);
    } else {
      static_assert(std::is_trivially_copyable_v<T> && !std::is_same_v<T, bool> &&
                    !std::is_same_v<T, double>);
      kernel.setArg(index++, sizeof(T), &argument);
    }
  }

  void Enqueue(const Kernel& kernel, const Grid& grid, size_t images);
  // Reads `runs` runs of `bytes`, which lie `stride` apart.
  void Read(const cl::CommandQueue& queue, const Memory& source, void* target, size_t bytes,
            size_t offset, size_t runs = 1, size_t stride = 0);
  double StepSamples() const;
  void OnWaited();
  // The event for a command to fill in, or null when not profiling.
  cl::Event* Record(const char* name, size_t bytes);

  MemoryBudget& budget() { return device_.on_trial() ? unlimited_ : context().budget(); }

  Device device_;
  Tuning tuning_;
  MemoryBudget unlimited_;
  cl::CommandQueue queue_;
  cl::CommandQueue download_queue_;  // The same queue, where nothing is gained by a second.
  cl::Event last_download_;
  bool profiling_;
  std::vector<Command> commands_;
  std::function<void()> checkpoint_;
  double queued_samples_ = 0;
  size_t device_bytes_ = 0;
};

}  // namespace fovea::opencl
