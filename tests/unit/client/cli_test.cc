#include <gmock/gmock.h>
#include <google/protobuf/descriptor.h>

#include <algorithm>

#include "fovea/cli/console.h"
#include "fovea/cli/option_flags.h"
#include "fovea/cli/usage_error.h"

namespace fovea::cli {
namespace {

using ::testing::HasSubstr;

std::string Built(const FlagValues& values) {
  try {
    return BuildOptions(values).ShortDebugString();
  } catch (const UsageError& error) {
    return error.what();
  }
}

TEST(OptionFlagsTest, EveryFieldOfTheApiHasAFlag) {
  const auto& file = *v1::ExtractOptions::descriptor()->file();
  for (int m = 0; m < file.message_type_count(); ++m) {
    for (int f = 0; f < file.message_type(m)->field_count(); ++f) {
      const auto& field = *file.message_type(m)->field(f);
      const auto* oneof = field.real_containing_oneof();
      const std::string_view name = oneof != nullptr ? oneof->name() : field.name();
      const auto flag =
          std::ranges::find(ExtractFlags(), name, [](auto& each) { return each.option.name; });
      ASSERT_NE(flag, ExtractFlags().end()) << field.full_name();
      EXPECT_EQ(flag->value.empty(), field.cpp_type() == field.CPPTYPE_BOOL) << field.full_name();
    }
  }
}

TEST(OptionFlagsTest, SetsOnlyWhatWasGivenSoThatPresetsApply) {
  EXPECT_EQ(Built({{"preset", "opencv"}, {"upsample", "false"}, {"orientation-method", "lowe"}}),
            R"(preset: "opencv" sift { upsample: false )"
            "orientation_method: SIFT_ORIENTATION_METHOD_LOWE }");
}

TEST(OptionFlagsTest, SharedFlagsGoToTheChosenAlgorithmOrDetector) {
  EXPECT_EQ(Built({{"algorithm", "surf"}, {"octaves", "2"}, {"upright", "true"}}),
            "surf { octaves: 2 upright: true }");
  EXPECT_EQ(Built({{"algorithm", "freak"}, {"fast-levels", "1"}}), "freak { fast { levels: 1 } }");
  EXPECT_EQ(Built({{"algorithm", "freak"},
                   {"detector", "surf"},
                   {"octaves", "2"},
                   {"detector-octaves", "3"},
                   {"hessian-threshold", "4e2"}}),
            "freak { octaves: 2 surf { hessian_threshold: 400 octaves: 3 } }");
}

TEST(OptionFlagsTest, RefusesFlagsOfOtherAlgorithms) {
  EXPECT_EQ(Built({{"extended", "true"}}), "--extended does not apply to --algorithm sift");
  EXPECT_THAT(Built({{"detector-octaves", "2"}}), HasSubstr("does not apply"));
  EXPECT_EQ(Built({{"algorithm", "freak"}, {"detector", "sift"}, {"root", "true"}}),
            "--root does not apply to --algorithm freak --detector sift");
  EXPECT_THAT(Built({{"algorithm", "freak"}, {"upright", "true"}}),
              HasSubstr("--no-normalize-orientation"));
}

TEST(OptionFlagsTest, RefusesMalformedValues) {
  for (const char* text : {"-1", "1.5", "4294967296", "0x10", "12px"}) {
    EXPECT_THAT(Built({{"max-features", text}}), HasSubstr("--max-features takes whole numbers"));
  }
  EXPECT_THAT(Built({{"sigma", "1,6"}}), HasSubstr("--sigma takes a number"));
  EXPECT_THAT(Built({{"algorithm", "akaze"}}), HasSubstr("one of sift, surf, freak"));
}

TEST(ConsoleTest, ProgressShowsRateAndTimeLeftAndNeverWraps) {
  EXPECT_EQ(ProgressLine(50, 200, Seconds(25), 80),
            "[#######-----------------------] 50/200  2.0 images/s  1:15 left");
  for (size_t columns = 1; columns < 120; ++columns) {
    EXPECT_LT(ProgressLine(999'999, 50'000'000, Seconds(1000), columns).size(), columns);
  }
}

TEST(ConsoleTest, CountsAreGroupedAndPlural) {
  EXPECT_EQ(Count(1, "image"), "1 image");
  EXPECT_EQ(Count(1234567, "feature"), "1,234,567 features");
}

}  // namespace
}  // namespace fovea::cli
