#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <variant>
#include <vector>

#include "fovea/core/error.h"
#include "fovea/core/geometry.h"
#include "fovea/core/matches.h"
#include "fovea/opencl/device.h"

namespace fovea {

// Two images, and matches between the rows of their keypoints.
struct MatchedPair {
  View query;
  View train;
  std::span<const Match> matches;
};

using PairGeometry = std::variant<TwoViewGeometry, Error>;

// Finds the geometry of image pairs on one device, by LO-RANSAC (Chum, Matas and Kittler 2003) and
// COLMAP's decision among the models (Schönberger and Frahm 2016, section 4.1). A pair's result
// depends on nothing but the pair, the options and the device.
//
// One thread at a time may call it.
class Verifier {
 public:
  // Called between launches, which are kept short. It may throw, to stop the work.
  using Checkpoint = std::function<void()>;

  // The most that one pair with this many matches takes, with its result.
  static size_t DeviceBytes(size_t matches);
  static size_t HostBytes(size_t matches);

  explicit Verifier(const opencl::Device& device);
  Verifier(Verifier&&) noexcept;
  Verifier& operator=(Verifier&&) noexcept;
  ~Verifier();

  // Builds a model's kernels if this is their first use. Throws an Error: for bad options,
  // keypoints or cameras; kOutOfMemory; kDeviceFault if the driver fails.
  TwoViewGeometry Verify(const MatchedPair& pair, const VerifyOptions& options = {},
                         const Checkpoint& checkpoint = {});

  // The same for many pairs, which share launches. Each gets its geometry, or the Error that says
  // what is wrong with it; any other Error is thrown.
  std::vector<PairGeometry> VerifyEach(std::span<const MatchedPair> pairs,
                                       const VerifyOptions& options = {},
                                       const Checkpoint& checkpoint = {});

  // Verifies small built-in scenes, and throws Error(kDeviceFault) if it gets them wrong.
  void SelfTest();

  // Device memory that is held for reuse.
  size_t device_bytes() const;
  void ReleaseMemory();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace fovea
