#include "fovea/client/internal/descriptor_kind.h"

#include <algorithm>

#include "fovea/core/options.h"

namespace fovea::client::internal {
namespace {

// Each reads only the fields that bear on the kind.

void Read(const v1::ExtractOptions& options, SiftOptions& to) {
  const v1::SiftOptions& from = options.sift();
  if (from.has_root()) to.root = from.root();
  if (from.has_dsp()) to.dsp = from.dsp();
  if (from.has_dsp_min_scale()) to.dsp_min_scale = from.dsp_min_scale();
  if (from.has_dsp_max_scale()) to.dsp_max_scale = from.dsp_max_scale();
  if (from.has_affine()) to.affine = from.affine();
  if (from.has_upright()) to.upright = from.upright();
}

void Read(const v1::ExtractOptions& options, SurfOptions& to) {
  to.extended = options.surf().extended();
  to.upright = options.surf().upright();
}

void Read(const v1::ExtractOptions& options, FreakOptions& to) {
  const v1::FreakOptions& from = options.freak();
  to.pairs.assign(from.pairs().begin(), from.pairs().end());
  if (from.has_pattern_scale()) to.pattern_scale = from.pattern_scale();
  if (from.has_normalize_scale()) to.normalize_scale = from.normalize_scale();
  if (from.has_normalize_orientation()) to.normalize_orientation = from.normalize_orientation();
}

}  // namespace

std::string KindOf(const v1::ExtractOptions& options) {
  ExtractOptions chosen = {.detect_only = options.detect_only()};
  if (options.has_surf()) chosen.algorithm = SurfOptions();
  if (options.has_freak()) chosen.algorithm = FreakOptions();
  // A later release may name a preset that this one lacks, but its results state every field.
  if (std::ranges::count(PresetNames(), options.preset()) > 0)
    ApplyPreset(options.preset(), chosen);
  std::visit([&](auto& algorithm) { Read(options, algorithm); }, chosen.algorithm);
  return DescriptorKind(chosen);
}

}  // namespace fovea::client::internal
