// Device memory. A buffer's lane must outlive it.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "fovea/opencl/cl.h"

namespace fovea::opencl {

constexpr size_t CeilDiv(size_t count, size_t step) { return (count + step - 1) / step; }
constexpr size_t RoundUp(size_t count, size_t step) { return CeilDiv(count, step) * step; }

class Lane;

// What a command reads or writes: a Buffer, or a slice of a SlicedBuffer. To a kernel, one that has
// no bytes is a null pointer.
class Memory {  // NOLINT(bugprone-exception-escape): in how cl::Buffer moves.
 private:
  friend class Buffer;
  friend class Lane;
  friend class SlicedBuffer;

  cl::Buffer handle_;
};

// It grows on demand, and is otherwise reused.
class Buffer : public Memory {
 public:
  explicit Buffer(Lane& lane) : lane_(lane) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  // Growing loses the contents. Throws Error(kLimitExceeded) beyond the device's largest buffer,
  // and as MemoryBudget::Take does.
  void Reserve(size_t bytes);

 protected:
  Lane& lane() const { return lane_; }

 private:
  friend class SlicedBuffer;

  void Grow(size_t needed_bytes, size_t wanted_bytes);

  Lane& lane_;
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

constexpr size_t kMostImages = 16;  // In a batch.

// The images of a batch that a command serves: all of them, or one.
struct Images {
  static Images All(size_t count) { return {0, count}; }
  static Images Only(size_t image) { return {image, 1}; }

  size_t first = 0;
  size_t count = 1;
};

// A slice for each image of a batch, all of one length. Kernels take it as SLICED.
class SlicedBuffer {
 public:
  explicit SlicedBuffer(Lane& lane) : whole_(lane) {}

  // As Buffer::Reserve, for each of these images. Growing loses the contents of every slice.
  void Reserve(Images images, size_t bytes);

  // The first image's is the whole buffer, from which a kernel can reach the others.
  const Memory& operator[](size_t image) const;
  size_t stride() const { return stride_; }

 protected:
  Lane& lane() const { return whole_.lane(); }
  void Reserve(Images images, size_t bytes, size_t stride);

 private:
  Buffer whole_;
  size_t stride_ = 0;
  mutable std::array<Memory, kMostImages> slices_;  // Each is made at its first use.
};

// A Table for each image of a batch.
class SlicedTable : public SlicedBuffer {
 public:
  explicit SlicedTable(Lane& lane);

  // Each image's entries are followed by copies of `end`, to one more than the most that any has.
  template <typename T>
  void Set(const std::vector<std::vector<T>>& by_image, const T& end = {}) {
    const size_t length = std::ranges::max_element(by_image, {}, &std::vector<T>::size)->size() + 1;
    std::vector<T> entries(by_image.size() * length, end);
    for (size_t i = 0; i < by_image.size(); ++i)
      std::ranges::copy(by_image[i], &entries[i * length]);
    SetBytes(std::as_bytes(std::span(entries)), by_image.size());
  }

 private:
  void SetBytes(std::span<const std::byte> bytes, size_t images);

  size_t alignment_;
  std::vector<std::byte> contents_;
};

}  // namespace fovea::opencl
