#pragma once

#include <cstddef>

#include "fovea/common/image_stage.h"
#include "fovea/opencl/lane.h"

namespace fovea {

// The integral of an 8-bit image, which kernels read through kernels/common/boxes.cl.
class IntegralImage {
 public:
  enum class Of { kValues, kSetPixels };

  explicit IntegralImage(opencl::Lane& lane);

  static size_t Bytes(Size image);

  // Does nothing if it has been built since the last Forget.
  void Build(const DeviceImage& image, Of what = Of::kValues);
  void Forget() { built_ = false; }

  const opencl::Buffer& sums() const { return sums_; }
  int pitch() const { return pitch_; }

 private:
  opencl::Lane& lane_;
  opencl::Kernel rows_;
  opencl::Kernel columns_;
  opencl::Buffer sums_{lane_};
  int pitch_ = 0;
  bool built_ = false;
};

}  // namespace fovea
