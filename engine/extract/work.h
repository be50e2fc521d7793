// How much work an extraction is.
#pragma once

#include <cstddef>

#include "fovea/core/input.h"
#include "fovea/core/options.h"
#include "fovea/opencl/tuning.h"

namespace fovea {

// Each part is in weighted pixels: the size of an image that would be as much work for SIFT at its
// defaults. It is a rough guide.
struct Work {
  double pixels = 0;     // Finding and describing as many keypoints as a photograph has.
  double retries = 0;    // The most that min_features can add by detecting again.
  double keypoints = 0;  // Describing those that were supplied, or found beyond that number.

  double total() const { return pixels + retries + keypoints; }
};

// `found_rows` is the length of the result, once that is known. The options must be valid.
Work EstimateWork(Size image, const ExtractOptions& options, const SuppliedKeypoints* supplied,
                  size_t found_rows = 0);

// The samples that describing a row takes: the most for a supplied keypoint, or else the usual.
double RowSamples(Size image, const ExtractOptions& options, const SuppliedKeypoints* supplied);

// Whether two inputs can be in one batch, given the same options.
bool CanShareLaunches(const ExtractInput& a, const ExtractInput& b);

// Extractor::MostTogether, for a device with this tuning.
size_t MostTogether(Size image, const ExtractOptions& options, const opencl::Tuning& tuning);

}  // namespace fovea
