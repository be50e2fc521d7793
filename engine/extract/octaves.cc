#include "fovea/extract/octaves.h"

#include "fovea/common/image_stage.h"
#include "fovea/extract/registry.h"

namespace fovea {

bool OctavesApply(const SuppliedKeypoints& supplied,
                  const std::optional<ExtractOptions>& detected_with, const ExtractOptions& options,
                  Size image) {
  const Size detected_at = WorkingSize(image, detected_with ? detected_with->max_size : 0);
  if (detected_at != WorkingSize(image, options.max_size)) return false;
  if (detected_with && NameOf(detected_with->algorithm) != NameOf(options.algorithm)) return false;
  const auto shares_octaves = FindAlgorithm(NameOf(options.algorithm)).shares_octaves;
  if (shares_octaves == nullptr) return detected_with.has_value();
  return shares_octaves(options.algorithm, detected_with ? &detected_with->algorithm : nullptr,
                        supplied);
}

}  // namespace fovea
