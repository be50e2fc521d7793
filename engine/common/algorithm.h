#pragma once

#include <cstddef>
#include <memory>

#include "fovea/common/pipeline.h"
#include "fovea/core/features.h"
#include "fovea/core/options.h"

namespace fovea {

// What the registry needs to know of an algorithm. The options that its functions get are its own.
struct Algorithm {
  AlgorithmOptions defaults;
  bool reads_floats = false;  // Otherwise deep images are rounded to bytes for it.
  DescriptorFormat (*descriptor_format)(const AlgorithmOptions&);
  // Device memory for an image of this working size, apart from the keypoint list and the result.
  size_t (*device_bytes)(Size, const AlgorithmOptions&);
  std::unique_ptr<Pipeline> (*make_pipeline)(PipelineContext&);
};

template <typename PipelineType>
std::unique_ptr<Pipeline> MakePipeline(PipelineContext& context) {
  return std::make_unique<PipelineType>(context);
}

}  // namespace fovea
