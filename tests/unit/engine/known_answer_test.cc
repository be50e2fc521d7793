#include "fovea/extract/known_answer.h"

#include <gmock/gmock.h>

#include <random>
#include <vector>

namespace fovea {
namespace {

using ::testing::HasSubstr;

class KnownAnswerTest : public ::testing::Test {
 protected:
  KnownAnswerTest() : descriptors_(size_t{300} * 128) {
    std::mt19937 random;  // NOLINT(cert-msc32-c,cert-msc51-cpp)
    for (uint8_t& element : descriptors_) element = random() % 80;
    for (int i = 0; i < 300; ++i) {
      const auto at = static_cast<float>(i);
      keypoints_.push_back({at, 300 - at, 2 + at / 10, at, 1 / (1 + at)});
    }
    answers_ = "\n" + KnownAnswer("here", View());
  }

  Features View() const {
    return {.keypoints = keypoints_,
            .descriptors = std::as_bytes(std::span(descriptors_)),
            .descriptor_format = {DescriptorType::kUint8, 128},
            .found_count = keypoints_.size()};
  }
  std::string Fault() const { return Compare(View(), "here", answers_).value_or("none"); }

  std::vector<Keypoint> keypoints_;
  std::vector<uint8_t> descriptors_;
  std::string answers_;
};

TEST_F(KnownAnswerTest, ForgivesRoundingAndAKeypointOnAThreshold) {
  for (Keypoint& keypoint : keypoints_) keypoint.x += 0.01F;
  for (size_t i = 0; i < descriptors_.size(); i += 9) ++descriptors_[i];
  keypoints_.pop_back();
  EXPECT_EQ(Fault(), "none");
}

TEST_F(KnownAnswerTest, NoticesInventedFeatures) {
  keypoints_.resize(306);
  EXPECT_THAT(Fault(), HasSubstr("306 features where 300 are right"));
}

TEST_F(KnownAnswerTest, NoticesMovedKeypoints) {
  for (size_t i = 0; i < 45; ++i) keypoints_[i].y += 0.25F;
  EXPECT_THAT(Fault(), HasSubstr("8 of 48"));
}

TEST_F(KnownAnswerTest, NoticesOneLostCellOfTheDescriptors) {
  for (size_t i = 0; i < descriptors_.size(); i += 128) std::fill_n(&descriptors_[i], 8, 0);
  EXPECT_THAT(Fault(), HasSubstr("wrong keypoint or descriptor"));
}

TEST_F(KnownAnswerTest, NoticesABrokenSort) {
  std::swap(keypoints_[1], keypoints_[2]);
  EXPECT_THAT(Fault(), HasSubstr("out of order"));
}

}  // namespace
}  // namespace fovea
