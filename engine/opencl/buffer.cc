#include "fovea/opencl/buffer.h"

#include <fmt/core.h>

#include <utility>

#include "fovea/opencl/lane.h"

namespace fovea::opencl {

Buffer::~Buffer() {
  lane_.budget().Return(bytes_);
  lane_.device_bytes_ -= bytes_;
}

void Buffer::Reserve(size_t bytes) {
  if (bytes > bytes_) Grow(bytes, SizeClass(bytes));
}

void Buffer::Grow(size_t needed_bytes, size_t wanted_bytes) {
  Context& context = lane_.context();
  const DeviceInfo& device = context.info();
  if (needed_bytes > device.max_allocation_bytes) {
    throw Error(
        Reason::kLimitExceeded,
        fmt::format(
            "the image needs a buffer of {} MiB but {} allows {} MiB; shrink it with max_size",
            CeilDiv(needed_bytes, 1 << 20), device.name, device.max_allocation_bytes >> 20));
  }
  const size_t bytes = std::min<size_t>(wanted_bytes, device.max_allocation_bytes);
  if (bytes <= bytes_) return;
  handle_ = cl::Buffer();  // First, so that the old and the new are never held together.
  lane_.budget().Return(bytes_);
  lane_.device_bytes_ -= std::exchange(bytes_, 0);
  lane_.budget().Take(bytes);
  bytes_ = bytes;
  lane_.device_bytes_ += bytes;
  handle_ = cl::Buffer(context.handle(), CL_MEM_READ_WRITE, bytes);
}

void Table::SetBytes(std::span<const std::byte> bytes) {
  if (std::ranges::equal(bytes, contents_)) return;
  Reserve(bytes.size());
  contents_.assign(bytes.begin(), bytes.end());
  lane().Upload(contents_.data(), *this, contents_.size());
}

// Size classes are multiples of 4096, which aligns slices well enough for any device. None may be
// empty.
void SlicedBuffer::Reserve(Images images, size_t bytes) {
  Reserve(images, std::max<size_t>(bytes, 1), SizeClass(bytes));
}

void SlicedBuffer::Reserve(Images images, size_t bytes, size_t stride) {
  const size_t last = images.first + images.count - 1;
  if (bytes <= stride_ && last * stride_ + bytes <= whole_.bytes_) return;
  slices_ = {};
  whole_.Grow(last * stride + bytes, (last + 1) * stride);
  stride_ = stride;
}

const Memory& SlicedBuffer::operator[](size_t image) const {
  if (image == 0 || whole_.bytes_ == 0) return whole_;
  Memory& slice = slices_.at(image);
  if (slice.handle_() == nullptr) {
    const size_t offset = image * stride_;
    const cl_buffer_region region = {offset, std::min(stride_, whole_.bytes_ - offset)};
    slice.handle_ =
        cl::Buffer(whole_.handle_).createSubBuffer(0, CL_BUFFER_CREATE_TYPE_REGION, &region);
  }
  return slice;
}

// The slices lie as close as they may, since a device may have only 64 KB of constant memory.
SlicedTable::SlicedTable(Lane& lane)
    : SlicedBuffer(lane),
      alignment_(lane.context().device().getInfo<CL_DEVICE_MEM_BASE_ADDR_ALIGN>() / 8) {}

void SlicedTable::SetBytes(std::span<const std::byte> bytes, size_t images) {
  const size_t length = bytes.size() / images;
  const size_t old_stride = stride();
  Reserve(Images::All(images), length, RoundUp(length, alignment_));
  std::vector<std::byte> contents((images - 1) * stride() + length);
  for (size_t i = 0; i < images; ++i)
    std::ranges::copy(bytes.subspan(i * length, length), &contents[i * stride()]);
  if (stride() == old_stride && contents == contents_) return;
  contents_ = std::move(contents);
  lane().Upload(contents_.data(), (*this)[0], contents_.size());
}

}  // namespace fovea::opencl
