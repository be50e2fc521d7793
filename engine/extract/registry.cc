#include "fovea/extract/registry.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "fovea/common/selector.h"
#include "fovea/extract/extractor.h"
#include "fovea/freak/freak.h"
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

MemoryEstimate EstimateMemory(Size image, size_t supplied_keypoints,
                              const ExtractOptions& options) {
  const Size working = WorkingSize(image, options.max_size);
  const bool supplied = supplied_keypoints != 0;
  const size_t listed = supplied ? supplied_keypoints : KeypointList::UsualCapacity(working);
  const size_t rows =
      options.max_features == 0 ? listed : std::min<size_t>(listed, options.max_features);
  const size_t result_bytes = Selector::ResultBytes(rows, FormatOf(options), supplied);

  // Room for the deepest pixels and a mask, since the caller need not know yet.
  size_t device_bytes = image.pixels() * (sizeof(float) + 1);
  if (working != image) device_bytes += working.pixels() * sizeof(float);
  device_bytes += FindAlgorithm(NameOf(options.algorithm)).device_bytes(working, options.algorithm);
  if (const auto detector = BorrowedDetector(options.algorithm); detector && !supplied) {
    device_bytes += FindAlgorithm(NameOf(*detector)).device_bytes(working, *detector);
  }
  device_bytes += listed * Selector::kBytesPerKeypoint + result_bytes;
  device_bytes += supplied_keypoints * (sizeof(Keypoint) + 2 * sizeof(int32_t));
  // Buffers are rounded up by as much as an eighth, and none is tiny.
  return {device_bytes + device_bytes / 8 + (size_t{1} << 20), result_bytes};
}

}  // namespace fovea
