// Schedules the blurs of one pass over SIFT's scale space. This is host arithmetic.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "fovea/core/options.h"
#include "fovea/kernels/sift/types.h"
#include "fovea/opencl/tuning.h"
#include "fovea/sift/layout.h"

namespace fovea::sift {

// The filters that make an octave's levels, which depend on the options alone.
struct Blurs {
  struct Taps {
    int centre;
    int radius;
  };

  explicit Blurs(const SiftOptions& options);

  int layers = 0;
  std::vector<float> taps;
  std::vector<int> margins;         // By level, from -1.
  std::vector<Taps> from_previous;  // By level.
  std::vector<Taps> from_first;     // By level, as far as that is quicker.
};

// Jobs that do not depend on each other, and so share a launch.
struct BlurLaunch {
  int first_job = 0;
  uint32_t groups = 0;
  size_t traffic_bytes = 0;
};

// Each image of a batch gets the jobs that it would alone. Every amount is the most that any needs.
struct Schedule {
  // By image. The octaves are its pass's, with the groups of the search for extrema. A launch's
  // jobs start at the same place for every image, so empty ones may follow them.
  std::vector<std::vector<kernels::SiftOctave>> octaves;
  std::vector<std::vector<kernels::BlurJob>> jobs;
  // The first has one job, which makes level 0: from the seed, or else from these rows of the
  // converted image, which are put where level 1 will be.
  std::vector<BlurLaunch> launches;
  int image_top = 0;
  int image_bottom = 0;
  int image_width = 0;
  uint32_t scan_groups = 0;
  size_t marks = 0;  // Of 16 bits each.
};

// For one pass of each image's layout.
Schedule MakeSchedule(std::span<const Layout> layouts, size_t pass, const Blurs& blurs,
                      const opencl::Tuning& tuning);

}  // namespace fovea::sift
