#pragma once

#include <cstddef>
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

// Device memory that grows on demand and is otherwise reused. Its lane must outlive it.
class Buffer {
 public:
  explicit Buffer(Lane& lane) : lane_(lane) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  // Growing loses the contents. Throws Error(kLimitExceeded) beyond the device's largest buffer.
  void Reserve(size_t bytes);

  // Null, which kernels see as a null pointer, until something is reserved.
  const cl::Buffer& handle() const { return buffer_; }

 protected:
  Lane& lane() const { return lane_; }

 private:
  Lane& lane_;
  cl::Buffer buffer_;
  size_t bytes_ = 0;
};

// A small constant buffer that is uploaded only when it changes. Between one Set and the next, the
// lane must have finished.
class Table : public Buffer {
 public:
  using Buffer::Buffer;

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
  Kernel(const cl::Program& program, const char* name) : kernel_(program, name), name_(name) {}

 private:
  friend class Lane;
  cl::Kernel kernel_;
  const char* name_;
};

// The work-items of a launch.
struct Grid {
  size_t groups = 0;
  int group_size = 1;
  size_t traffic_bytes = 0;  // For profiles: the least memory that the launch must move.
};

// An in-order command queue. Commands are only queued, unless they say otherwise, so host memory
// that they name must stay until Finish or Download returns. Driver failures throw cl::Error. One
// thread at a time may call it.
class Lane {
 public:
  Lane(const Device& device, bool profiling);

  const Device& device() const { return device_; }
  Context& context() const { return device_.context(); }
  const Tuning& tuning() const { return context().tuning(); }
  size_t device_bytes() const { return device_bytes_; }

  // A work-item for each of `count` things, and a few more to fill the last group.
  Grid Items(size_t count, size_t traffic_bytes = 0) const;
  // A grid that fills the device, for a loop up to a count that only the device knows.
  Grid Looping(int group_size) const;

  // Arguments are buffers or plain values, whose types must be the kernel's.
  template <typename... Arguments>
  void Launch(Kernel& kernel, const Grid& grid, const Arguments&... arguments) {
    cl_uint index = 0;
    (SetArgument(kernel.kernel_, index++, arguments), ...);
    Enqueue(kernel, grid);
  }

  void Upload(const void* source, const Buffer& target, size_t bytes, size_t offset = 0);
  void Copy(const Buffer& source, size_t offset, const Buffer& target, size_t bytes);
  void Clear(const Buffer& buffer, size_t bytes);
  // Waits for it, and so for everything before it.
  void Download(const Buffer& source, void* target, size_t bytes, size_t offset = 0);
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
  static void SetArgument(cl::Kernel& kernel, cl_uint index, const T& argument) {
    if constexpr (std::is_base_of_v<Buffer, T>) {
      kernel.setArg(index, argument.handle());
    } else {
      static_assert(std::is_trivially_copyable_v<T> && !std::is_same_v<T, bool> &&
                    !std::is_same_v<T, double>);
      kernel.setArg(index, sizeof(T), &argument);
    }
  }

  void Enqueue(const Kernel& kernel, const Grid& grid);
  // The event for a command to fill in, or null when not profiling.
  cl::Event* Record(const char* name, size_t bytes);

  Device device_;
  cl::CommandQueue queue_;
  bool profiling_;
  std::vector<Command> commands_;
  size_t device_bytes_ = 0;
};

}  // namespace fovea::opencl
