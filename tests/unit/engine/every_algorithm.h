// A fixture that runs a test for each algorithm and detector, with the kernels of both shapes.
#pragma once

#include <algorithm>
#include <string>
#include <tuple>
#include <vector>

#include "fovea/device_testing/devices.h"
#include "fovea/testing/images.h"

namespace fovea::testing {

inline bool IsBuilt(const AlgorithmOptions& algorithm) {
  return std::ranges::any_of(BuiltAlgorithms(),
                             [&](const auto& built) { return built.index() == algorithm.index(); });
}

inline std::vector<AlgorithmOptions> EveryDetector() {
  // One level and one score, so that max_features means the strongest here too.
  std::vector<AlgorithmOptions> all = {
      SiftOptions(), FreakOptions{.pattern_scale = 9, .detector = FastOptions{.levels = 1}},
      FreakOptions{.pattern_scale = 9, .detector = SiftOptions()},
      OrbOptions{.levels = 1, .edge_threshold = 16, .score_type = OrbScore::kFast}};
  if (IsBuilt(SurfOptions()))
    all.insert(all.end(),
               {SurfOptions(), FreakOptions{.pattern_scale = 9, .detector = SurfOptions()}});
  return all;
}

class EveryAlgorithm
    : public ::testing::TestWithParam<std::tuple<AlgorithmOptions, opencl::KernelShape>> {
 protected:
  static const opencl::Device& device() { return DeviceWith(std::get<1>(GetParam())); }

  Features Extract(const ExtractInput& input, ExtractOptions options = {}) {
    options.algorithm = algorithm_;
    return extractor_.Extract(input, options);
  }

  Features Describe(const std::vector<Keypoint>& keypoints, const ExtractOptions& options = {}) {
    return Extract({.image = image_.view(), .keypoints = {{keypoints}}}, options);
  }

  AlgorithmOptions algorithm_ = std::get<0>(GetParam());
  Extractor extractor_{device()};
  TestImage image_ = Texture({203, 151});
};

inline std::string CaseName(const ::testing::TestParamInfo<EveryAlgorithm::ParamType>& each) {
  const auto& [algorithm, shape] = each.param;
  const auto detector = BorrowedDetector(algorithm);
  return std::string(NameOf(algorithm)) + "_" + std::string(detector ? NameOf(*detector) : "own") +
         "_" + ShapeName(shape);
}

#define INSTANTIATE_FOR_EVERY_ALGORITHM(suite)                                   \
  INSTANTIATE_TEST_SUITE_P(                                                      \
      , suite,                                                                   \
      ::testing::Combine(::testing::ValuesIn(::fovea::testing::EveryDetector()), \
                         ::testing::Values(::fovea::opencl::KernelShape::kGpu,   \
                                           ::fovea::opencl::KernelShape::kCpu)), \
      ::fovea::testing::CaseName)

}  // namespace fovea::testing
