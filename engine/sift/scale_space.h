#pragma once

#include <optional>
#include <tuple>

#include "fovea/common/image_stage.h"
#include "fovea/core/options.h"
#include "fovea/opencl/lane.h"
#include "fovea/sift/plan.h"

namespace fovea::sift {

cl::Program Program(const opencl::Lane& lane);

// The Gaussian levels of every octave, in one buffer (Lowe 2004, section 3).
class ScaleSpace {
 public:
  explicit ScaleSpace(opencl::Lane& lane);

  // Octaves too small to hold an extremum are left out, unless `every_octave`.
  void Build(const DeviceImage& image, const SiftOptions& options, bool every_octave);

  const Layout& layout() const { return plan_.layout; }
  const opencl::Buffer& pyramid() const { return pyramid_; }
  const opencl::Buffer& octaves() const { return octaves_; }

 private:
  void Replan(Size image, const SiftOptions& options, bool every_octave);
  opencl::Grid GridOf(const BlurLaunch& launch) const;

  opencl::Lane& lane_;
  opencl::Kernel convert_;
  opencl::Kernel base_;
  opencl::Kernel blur_;
  opencl::Buffer pyramid_{lane_};
  opencl::Table octaves_{lane_};
  opencl::Table jobs_{lane_};
  opencl::Table taps_{lane_};

  Plan plan_;
  std::optional<std::tuple<Size, SiftOptions, bool>> planned_for_;
};

}  // namespace fovea::sift
