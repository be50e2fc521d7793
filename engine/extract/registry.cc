#include "fovea/extract/registry.h"

#include <fmt/core.h>

#include <vector>

#include "fovea/extract/extractor.h"
#include "fovea/freak/freak.h"
#include "fovea/orb/orb.h"
#include "fovea/sift/sift.h"
#ifdef FOVEA_WITH_SURF
#include "fovea/surf/surf.h"
#endif

namespace fovea {
namespace {

const std::vector<Algorithm>& Algorithms() {
  static const std::vector<Algorithm> kAlgorithms = {
      sift::MakeAlgorithm(),
#ifdef FOVEA_WITH_SURF
      surf::MakeAlgorithm(),
#endif
      freak::MakeAlgorithm(),
      orb::MakeAlgorithm(),
  };
  return kAlgorithms;
}

}  // namespace

const Algorithm& FindAlgorithm(std::string_view name) {
  for (const Algorithm& algorithm : Algorithms()) {
    if (NameOf(algorithm.defaults) == name) return algorithm;
  }
  throw Error(Reason::kNotBuilt,
              fmt::format("this build of fovea leaves {} out, as patents may cover it; choose "
                          "another algorithm, or build with -DFOVEA_WITH_SURF=ON",
                          name));
}

ThresholdRange ThresholdsOf(const AlgorithmOptions& algorithm) {
  const AlgorithmOptions detector = BorrowedDetector(algorithm).value_or(algorithm);
  return FindAlgorithm(NameOf(detector)).thresholds(detector);
}

DescriptorFormat FormatOf(const ExtractOptions& options) {
  DescriptorFormat format =
      FindAlgorithm(NameOf(options.algorithm)).descriptor_format(options.algorithm);
  if (options.detect_only) format.length = 0;
  return format;
}

std::vector<AlgorithmOptions> BuiltAlgorithms() {
  std::vector<AlgorithmOptions> defaults;
  for (const Algorithm& algorithm : Algorithms()) defaults.push_back(algorithm.defaults);
  return defaults;
}

void RequireBuilt(const ExtractOptions& options) {
  FindAlgorithm(NameOf(options.algorithm));
  if (const auto detector = BorrowedDetector(options.algorithm)) FindAlgorithm(NameOf(*detector));
}

}  // namespace fovea
