// Schedules the blurs of one pass over SIFT's scale space. This is host arithmetic.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "fovea/core/options.h"
#include "fovea/kernels/sift/types.h"
#include "fovea/opencl/tuning.h"
#include "fovea/sift/layout.h"

namespace fovea::sift {

// Jobs that do not depend on each other, and so share a launch.
struct BlurLaunch {
  int first_job = 0;
  uint32_t groups = 0;
  size_t traffic_bytes = 0;
};

struct Schedule {
  std::vector<kernels::SiftOctave>
      octaves;  // The pass's, with the groups of the search for extrema.
  std::vector<float> taps;
  std::vector<kernels::BlurJob> jobs;
  // The first has one job, which makes level 0: from the seed, or else from these rows of the
  // converted image, which are put where level 1 will be.
  std::vector<BlurLaunch> launches;
  int image_top = 0;
  int image_bottom = 0;
  size_t marks = 0;  // Of 16 bits each.
};

Schedule MakeSchedule(const Pass& pass, const SiftOptions& options, const opencl::Tuning& tuning);

}  // namespace fovea::sift
