// Files keep these names, so they never change.
#include <fmt/format.h>

#include "fovea/core/options.h"

namespace fovea {
namespace {

// FNV-1a, a number at a time.
uint32_t Checksum(std::span<const uint32_t> numbers) {
  uint32_t sum = 0x811C9DC5;
  for (const uint32_t number : numbers) sum = (sum ^ number) * 0x01000193U;
  return sum;
}

}  // namespace

KindName SiftOptions::kind() const {
  KindName kind = {root ? "RootSIFT" : "SIFT"};
  if (dsp)
    kind.variants.push_back(fmt::format("DSP {:.2g} to {:.2g}", dsp_min_scale, dsp_max_scale));
  if (affine) kind.variants.emplace_back("affine");
  if (upright) kind.variants.emplace_back("upright");
  return kind;
}

KindName SurfOptions::kind() const {
  KindName kind = {extended ? "extended SURF" : "SURF"};
  if (upright) kind.variants.emplace_back("upright");
  return kind;
}

KindName FreakOptions::kind() const {
  KindName kind = {"FREAK"};
  if (!pairs.empty())
    kind.variants.push_back(fmt::format("with the pairs {:08x}", Checksum(pairs)));
  if (pattern_scale != FreakOptions().pattern_scale)
    kind.variants.push_back(fmt::format("pattern scale {:.3g}", pattern_scale));
  if (!normalize_scale) kind.variants.emplace_back("fixed scale");
  if (!normalize_orientation) kind.variants.emplace_back("upright");
  return kind;
}

KindName OrbOptions::kind() const {
  KindName kind = {"ORB"};
  if (patch_size != OrbOptions().patch_size)
    kind.variants.push_back(fmt::format("patch size {}", patch_size));
  if (wta_k != OrbOptions().wta_k) kind.variants.push_back(fmt::format("WTA_K {}", wta_k));
  return kind;
}

std::string DescriptorKind(const ExtractOptions& options) {
  if (options.detect_only) return {};
  const KindName kind = std::visit([](const auto& each) { return each.kind(); }, options.algorithm);
  if (kind.variants.empty()) return std::string(kind.base);
  return fmt::format("{} ({})", kind.base, fmt::join(kind.variants, ", "));
}

}  // namespace fovea
