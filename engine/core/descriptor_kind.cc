// The Python client has these names too, in _kinds.py.
#include <fmt/format.h>

#include <string>
#include <vector>

#include "fovea/core/options.h"

namespace fovea {
namespace {

struct Kind {
  std::string_view base;
  std::vector<std::string> variants;
};

// FNV-1a, a number at a time.
uint32_t Checksum(std::span<const uint32_t> numbers) {
  uint32_t sum = 0x811C9DC5;
  for (const uint32_t number : numbers) sum = (sum ^ number) * 0x01000193U;
  return sum;
}

Kind KindOf(const SiftOptions& sift) {
  Kind kind = {sift.root ? "RootSIFT" : "SIFT"};
  if (sift.dsp) {
    kind.variants.push_back(
        fmt::format("DSP {:.2g} to {:.2g}", sift.dsp_min_scale, sift.dsp_max_scale));
  }
  if (sift.affine) kind.variants.emplace_back("affine");
  if (sift.upright) kind.variants.emplace_back("upright");
  return kind;
}

Kind KindOf(const SurfOptions& surf) {
  Kind kind = {surf.extended ? "extended SURF" : "SURF"};
  if (surf.upright) kind.variants.emplace_back("upright");
  return kind;
}

Kind KindOf(const FreakOptions& freak) {
  Kind kind = {"FREAK"};
  if (!freak.pairs.empty()) {
    kind.variants.push_back(fmt::format("with the pairs {:08x}", Checksum(freak.pairs)));
  }
  if (freak.pattern_scale != FreakOptions().pattern_scale) {
    kind.variants.push_back(fmt::format("pattern scale {:.3g}", freak.pattern_scale));
  }
  if (!freak.normalize_scale) kind.variants.emplace_back("fixed scale");
  if (!freak.normalize_orientation) kind.variants.emplace_back("upright");
  return kind;
}

}  // namespace

std::string DescriptorKind(const ExtractOptions& options) {
  if (options.detect_only) return {};
  const Kind kind = std::visit([](const auto& each) { return KindOf(each); }, options.algorithm);
  if (kind.variants.empty()) return std::string(kind.base);
  return fmt::format("{} ({})", kind.base, fmt::join(kind.variants, ", "));
}

}  // namespace fovea
