#pragma once

#include <cstddef>

#include "fovea/common/batch.h"
#include "fovea/opencl/lane.h"

namespace fovea {

// The integrals of a batch's 8-bit images, which kernels read through kernels/common/boxes.cl.
class IntegralImage {
 public:
  enum class Of { kPixels, kMasks };  // A mask's counts the pixels that are set.

  explicit IntegralImage(opencl::Lane& lane);

  static size_t Bytes(Size image);

  // Does nothing if it has been built since the last Forget.
  void Build(const Batch& batch, Of what = Of::kPixels);
  void Forget() { built_ = false; }

  const opencl::SlicedBuffer& sums() const { return sums_; }

 private:
  opencl::Lane& lane_;
  opencl::Kernel rows_;
  opencl::Kernel columns_;
  opencl::SlicedBuffer sums_{lane_};
  bool built_ = false;
};

}  // namespace fovea
