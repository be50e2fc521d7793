// Lays out SIFT's scale space and schedules its blurs. This is arithmetic on the host alone.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "fovea/core/image.h"
#include "fovea/core/options.h"
#include "fovea/kernels/sift/types.h"
#include "fovea/opencl/tuning.h"

namespace fovea::sift {

struct Layout {
  std::vector<kernels::SiftOctave> octaves;
  size_t floats = 0;
};

// Octaves too small to hold an extremum are left out, unless `every_octave`.
Layout LayOut(Size image, const SiftOptions& options, bool every_octave);

// Jobs that do not depend on each other, and so share a launch.
struct BlurLaunch {
  int first_job = 0;
  uint32_t groups = 0;
  size_t traffic_bytes = 0;
};

struct Plan {
  Layout layout;
  std::vector<float> taps;
  std::vector<kernels::BlurJob> jobs;
  // The first has one job, which blurs the converted image into the first level.
  std::vector<BlurLaunch> launches;
};

Plan MakePlan(Size image, const SiftOptions& options, bool every_octave,
              const opencl::Tuning& tuning);

}  // namespace fovea::sift
