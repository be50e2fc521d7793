#include "fovea/core/options.h"

#include <gmock/gmock.h>

#include <cmath>
#include <string>
#include <utility>

#include "fovea/core/error.h"

namespace fovea {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TEST(Options, NamesTheFieldThatIsOutOfRange) {
  const std::vector<std::pair<AlgorithmOptions, std::string>> cases = {
      {SiftOptions{.layers = 0}, "sift.layers is 0; it must be from 1 to 16"},
      {SiftOptions{.contrast_threshold = std::nan("")}, "sift.contrast_threshold is nan"},
      {SiftOptions{.sigma = HUGE_VAL}, "sift.sigma is inf"},
      {SiftOptions{.descriptor_type = DescriptorType::kBinary}, "sift.descriptor_type"},
      {SiftOptions{.dsp_scales = 0}, "sift.dsp_scales is 0"},
      {SiftOptions{.dsp_min_scale = 4}, "must not exceed sift.dsp_max_scale, 3"},
      {SurfOptions{.hessian_threshold = -1}, "surf.hessian_threshold"},
      {FreakOptions{.pairs = {1, 2}}, "freak.pairs has 2 entries"},
      {FreakOptions{.pairs = std::vector<uint32_t>(512, 903)}, "freak.pairs is 903"},
      {FreakOptions{.detector = FastOptions{.levels = 17}}, "fast.levels"},
  };
  for (const auto& each : cases) {
    EXPECT_THAT([&] { Validate({each.first}); }, ThrowsMessage<Error>(HasSubstr(each.second)));
  }
}

TEST(Options, KnowsEveryPresetThatItLists) {
  ExtractOptions options;
  for (const std::string_view name : PresetNames()) EXPECT_NO_THROW(ApplyPreset(name, options));
  EXPECT_TRUE(options.opencv_conventions);
  EXPECT_THAT([&] { ApplyPreset("best", options); },
              ThrowsMessage<Error>(HasSubstr("choose from: opencv")));
}

TEST(Options, PresetKeepsTheChosenAlgorithmAndSetsWhatAppliesToIt) {
  ExtractOptions options = {SurfOptions()};
  ApplyPreset("colmap", options);
  EXPECT_EQ(options.algorithm, AlgorithmOptions(SurfOptions()));
  EXPECT_EQ(options.max_size, 3200);
  EXPECT_EQ(options.preset, "colmap");
}

TEST(Options, RefusesAnUnknownSelection) {
  EXPECT_THAT([] { Validate({.selection = static_cast<SelectionMethod>(5)}); },
              ThrowsMessage<Error>(HasSubstr("selection must be")));
}

}  // namespace
}  // namespace fovea
