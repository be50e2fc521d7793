#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "fovea/common/pipeline.h"
#include "fovea/common/threshold_search.h"
#include "fovea/core/features.h"
#include "fovea/core/options.h"

namespace fovea {

// An algorithm's device memory, apart from the image, the keypoint list and the result.
struct DeviceNeed {
  size_t fixed_bytes = 0;
  size_t scale_space_bytes = 0;        // Whole.
  size_t least_scale_space_bytes = 0;  // In the thinnest bands.
  size_t bytes_a_row = 0;              // While describing.
  size_t bytes_a_candidate = 0;        // For each keypoint of the list's capacity, while detecting.
  bool affine_frames = false;          // Whether the result has that column.
  bool describes_as_found = false;     // Whether it can, and gains by it; see DescriptorStore.
};

// What the work on a supplied keypoint depends on.
struct KeypointScale {
  double size_px = 0;  // In the working image.
  std::optional<int32_t> octave;
};

// What the registry needs to know of an algorithm. The options that its functions get are its own.
struct Algorithm {
  AlgorithmOptions defaults;
  // For the self-test: options that reach the kernels and branches which the defaults do not.
  std::vector<AlgorithmOptions> variants;
  bool reads_floats = false;       // Otherwise deep images are rounded to bytes for it.
  bool describes_in_parts = true;  // Whether Pipeline::DescribesInParts is always true.
  DescriptorFormat (*descriptor_format)(const AlgorithmOptions&);
  ThresholdRange (*thresholds)(const AlgorithmOptions&);  // Of its own detector.
  // For an image of this working size, and a mask of that size or none.
  DeviceNeed (*device_need)(Size image, Size mask, const AlgorithmOptions&);
  // The work on a pixel, where that of SIFT at its defaults is 1.
  double (*weight)(const AlgorithmOptions&);
  // The work of describing a supplied keypoint, or else a usual detected one, in the samples of
  // opencl::Grid. Null if it is small whatever the keypoint.
  double (*row_samples)(const AlgorithmOptions&, Size image, const KeypointScale* supplied);
  // Whether the octaves of keypoints that were detected with other options, or else by OpenCV,
  // stand for the same levels here. Null if it only passes octaves on.
  bool (*shares_octaves)(const AlgorithmOptions&, const AlgorithmOptions* detected_with,
                         const SuppliedKeypoints&);
  std::unique_ptr<Pipeline> (*make_pipeline)(PipelineContext&);
};

template <typename PipelineType>
std::unique_ptr<Pipeline> MakePipeline(PipelineContext& context) {
  return std::make_unique<PipelineType>(context);
}

}  // namespace fovea
