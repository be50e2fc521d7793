// Where SIFT's scale space lies in memory, whole or a band at a time. This is host arithmetic.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "fovea/core/image.h"
#include "fovea/core/input.h"
#include "fovea/core/options.h"
#include "fovea/kernels/sift/types.h"

namespace fovea::sift {

// What is in memory at one time: a band of one large octave, or all of the octaves that remain.
struct Pass {
  // Every octave, of which those outside this pass have no rows.
  std::vector<kernels::SiftOctave> octaves;
  size_t first_octave = 0;
  size_t end_octave = 0;
  int halo_rows = 0;  // What keypoints on its rows read beyond them, on the last level.
  // A plane of level 0 that outlasts a pass: where this one's first octave comes from unless that
  // is the image, and where the next octave's goes. Otherwise 0.
  uint64_t seed = 0;
  uint64_t next_seed = 0;
};

struct Layout {
  std::vector<Pass> passes;
  size_t floats = 0;
};

// Whether descriptors come from resampled patches, which lie on any level that suits them.
inline bool UsesPatches(const SiftOptions& options) { return options.dsp || options.affine; }

// Bands start on multiples of this, as do the rows of each of their levels.
constexpr int kBandRowStep = 16;

// The rows that the levels before `level` need beyond those that it is made for; -1 is the image.
int BlurMarginRows(int level, const SiftOptions& options);

// One pass if `max_bytes` allow it. Throws Error(kLimitExceeded) if they allow no band at all.
// Without supplied keypoints or pooling, octaves too small to hold an extremum are left out.
Layout LayOut(Size image, const SiftOptions& options, const SuppliedKeypoints* supplied,
              size_t max_bytes);

// What one pass takes, and what the thinnest bands do.
size_t WholeBytes(Size image, const SiftOptions& options);
size_t LeastBytes(Size image, const SiftOptions& options);

}  // namespace fovea::sift
