#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <variant>
#include <vector>

#include "fovea/core/error.h"
#include "fovea/core/features.h"
#include "fovea/core/input.h"
#include "fovea/core/options.h"
#include "fovea/opencl/device.h"
#include "fovea/opencl/profile.h"

namespace fovea {

// The default options of each algorithm in this build.
std::vector<AlgorithmOptions> BuiltAlgorithms();

// Throws Error(kNotBuilt) if the options need an algorithm that this build left out.
void RequireBuilt(const ExtractOptions& options);

struct MemoryEstimate {
  size_t device_bytes = 0;
  size_t result_bytes = 0;  // Host memory of the Features.
};

// What the memory for an extraction depends on, all of which an image's header tells.
struct Workload {
  Size size;
  GreyDepth depth = GreyDepth::kUint8;
  bool masked = false;
  size_t supplied_keypoints = 0;
  int reduction_factor = 1;  // `size` is the full one.
  size_t decoder_bytes = 0;  // For a staged JPEG, the device's part of its image::StagingNeed.
};

constexpr size_t kNoMemoryLimit = SIZE_MAX;

// What one extraction needs, for admission. The number of features is a generous guess unless
// max_features or supplied keypoints bound it. The device's part exceeds `device_limit_bytes` only
// if working in bands cannot bring it that low. `options` must be valid.
MemoryEstimate EstimateMemory(const Workload& workload, const ExtractOptions& options,
                              size_t device_limit_bytes = kNoMemoryLimit);

// Whether two inputs differ only in their pixels and masks. Such inputs can always share launches.
bool AreAlike(const ExtractInput& a, const ExtractInput& b);

// Whether a device has the work-groups and local memory to decode a staged JPEG. On a CPU that is
// far slower than image::Decode.
bool CanDecodeJpeg(const opencl::DeviceInfo& device);

// A staged JPEG that the device declines is to be given again as pixels, from image::Decode.
using ExtractResult = std::variant<Features, Error, JpegDecline>;

// How the caller of Extractor::ExtractEach keeps the work in bounds. Every part is optional.
struct ExtractControl {
  size_t device_limit_bytes = kNoMemoryLimit;  // As for Extract, for an image that runs alone.
  // Called between steps of the work, which are kept short. It may throw an Error to stop them all.
  std::function<void()> checkpoint;
  // Told the size of an image's result before that is made, and perhaps more than once. It may
  // throw an Error, which becomes the result.
  std::function<void(size_t image, size_t rows, size_t bytes)> approve;
};

// Extracts features on one device. It is a lane: a command queue with buffers that it reuses.
// Several on one GPU overlap their transfers and kernels.
//
// One thread at a time may call it.
class Extractor {
 public:
  enum class Profiling { kOff, kOn };

  explicit Extractor(const opencl::Device& device, Profiling profiling = Profiling::kOff);
  Extractor(Extractor&&) noexcept;
  Extractor& operator=(Extractor&&) noexcept;
  ~Extractor();

  // Builds and tests the algorithm's kernels if this is their first use. Throws an Error: for bad
  // input or options; kLimitExceeded if the image can never fit the device; kOutOfMemory if it does
  // not fit now; kDeviceFault if the driver fails or gives wrong results. It throws
  // kUnsupportedFormat if the device declines a staged JPEG. The input is no longer read once it
  // returns or throws.
  //
  // A scale space that would take it over `device_limit_bytes`, or that is more than the device can
  // allocate at once, is done in overlapping bands of rows, with the same result. Input in memory
  // from Device::AllocateHost uploads fastest.
  Features Extract(const ExtractInput& input, const ExtractOptions& options,
                   size_t device_limit_bytes = kNoMemoryLimit);

  // Up to this many images of its size or less are quicker together. It is 1 for a large image.
  size_t MostTogether(const ExtractInput& input, const ExtractOptions& options) const;
  // Gives each of up to 16 inputs the bytes that Extract would. Their sizes may differ, and each
  // takes the memory of the largest. They must have one depth and no supplied keypoints, and all or
  // none of them a mask.
  std::vector<Features> ExtractTogether(std::span<const ExtractInput> inputs,
                                        const ExtractOptions& options);
  // The same for any inputs, which share launches if they can. Each gets its features or an Error
  // of its own, and only a fault of the device ends them all.
  std::vector<ExtractResult> ExtractEach(std::span<const ExtractInput> inputs,
                                         const ExtractOptions& options,
                                         const ExtractControl& control = {});

  // Runs the algorithm at its defaults on a small built-in image, even if it has passed before, and
  // throws Error(kDeviceFault) unless it gets the known answer.
  void SelfTest(const AlgorithmOptions& algorithm);

  // Device memory that is held for reuse.
  size_t device_bytes() const;
  void ReleaseMemory();

  // With Profiling::kOn, the kernels and transfers since the last call.
  std::vector<opencl::CommandTime> TakeProfile();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace fovea
