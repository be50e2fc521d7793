// tests/e2e/client checks the same files against numpy itself.
#include "fovea/client/feature_file.h"

#include <csignal>
#include <fstream>

#include "fovea/client_testing/support.h"
#include "fovea/core/matches.h"
#include "fovea/files/atomic_file.h"
#include "fovea/files/npz.h"

namespace fovea::client {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr DescriptorFormat kSift = {DescriptorType::kUint8, 128};

class FeatureFileTest : public ::testing::Test {
 protected:
  void WriteKeypointsWithOctave(int32_t octave) const {
    const std::array<float, 3> row = {10, 20, 5};
    const std::vector<files::ArrayView> arrays = {
        {"keypoints", files::kFloat32, {1, 3}, as_bytes(std::span(row))},
        {"octave", files::kInt32, {1}, as_bytes(std::span<const int32_t>(&octave, 1))}};
    files::WriteNpz(file_, arrays);
  }

  TempFolder folder_;
  std::filesystem::path file_ = folder_ / "a.npz";
};

TEST_F(FeatureFileTest, ReadsBackEveryKindOfResult) {
  for (const DescriptorFormat format :
       {kSift, {DescriptorType::kFloat32, 64}, {DescriptorType::kBinary, 64}, {}}) {
    for (const size_t rows : {0, 1, 700}) {
      for (const bool supplied : {false, true}) {
        const Result written = RandomResult(rows, format, supplied);
        WriteFeatureFile(file_, written);
        const Result read = ReadFeatureFile(file_);
        EXPECT_TRUE(SameFeatures(read.features, written.features));
        EXPECT_EQ(read.header.DebugString(), written.header.DebugString());
        EXPECT_EQ(read.keypoints_supplied, supplied);
      }
    }
  }
  EXPECT_THAT(folder_.Names(), ElementsAre("a.npz"));
}

TEST_F(FeatureFileTest, KeepsAKindThatItsOptionsDoNotExplainAndMatchesNoOther) {
  const Result sift = RandomResult(5, kSift, false);
  Result written = sift;
  written.features.descriptor_kind = "a \"later\" kind";
  written.features.descriptor_format.type = DescriptorType::kBinary;
  WriteFeatureFile(file_, written);
  Features read = ReadFeatureFile(file_).features;
  EXPECT_EQ(read.descriptor_kind, written.features.descriptor_kind);
  EXPECT_EQ(read.descriptor_format, written.features.descriptor_format);

  read.descriptor_format = kSift;
  EXPECT_EQ(sift.features.descriptor_kind, "SIFT");
  EXPECT_THROW(Validate(DescriptorsOf(read), DescriptorsOf(sift.features)), Error);
  EXPECT_NO_THROW(Validate({read.descriptors, kSift}, DescriptorsOf(sift.features)));
}

TEST_F(FeatureFileTest, ReadsBackAffineFrames) {
  const std::vector<AffineFrame> frames = {{1, 2, 3, 4}, {-5, 6, 7, 0.5F}};
  Result written = RandomResult(frames.size(), kSift, true);
  written.header.mutable_options()->mutable_sift()->set_affine(true);
  written.features.affine_frames = frames;
  WriteFeatureFile(file_, written);
  EXPECT_THAT(ReadFeatureFile(file_).features.affine_frames, ::testing::ElementsAreArray(frames));
}

TEST_F(FeatureFileTest, BytesDoNotDependOnTimingsOrDevice) {
  Result result = RandomResult(20, kSift, false);
  WriteFeatureFile(file_, result);
  result.header.set_device("another");
  result.header.mutable_timings()->mutable_compute()->set_nanos(5);
  WriteFeatureFile(folder_ / "b.npz", result);
  EXPECT_EQ(Contents(file_), Contents(folder_ / "b.npz"));
}

TEST_F(FeatureFileTest, RefusesToWriteArraysOfUnequalLength) {
  Result result = RandomResult(20, kSift, false);
  result.features.keypoints = result.features.keypoints.first(10);
  EXPECT_THROW(WriteFeatureFile(file_, result), std::system_error);
  EXPECT_THAT(folder_.Names(), IsEmpty());
}

TEST_F(FeatureFileTest, FailedReplacementLeavesNoTemporaryFile) {
  std::filesystem::create_directory(file_);
  EXPECT_THROW(WriteFeatureFile(file_, RandomResult(1, kSift, false)), std::system_error);
  EXPECT_THAT(folder_.Names(), ElementsAre("a.npz"));
}

TEST_F(FeatureFileTest, ProcessKilledWhileWritingLeavesOnlyTheOldFile) {
  std::ofstream(file_) << "old";
  const auto write_and_die = [&] {
    const files::AtomicFile file(file_);
    std::fputs("new", file.stream());
    std::fflush(file.stream());
    std::raise(SIGKILL);
  };
  EXPECT_EXIT(write_and_die(), ::testing::KilledBySignal(SIGKILL), "");
  EXPECT_THAT(folder_.Names(), ElementsAre("a.npz"));
  EXPECT_EQ(Contents(file_), "old");
}

TEST_F(FeatureFileTest, DamageToAnyByteIsRefusedOrHarmless) {
  const Result written = RandomResult(2, kSift, false);
  WriteFeatureFile(file_, written);
  const std::string whole = Contents(file_);
  size_t refused = 0;
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string damaged = whole;
    damaged[at] ^= 0x10;
    std::fstream(file_, std::ios::in | std::ios::out) << damaged;
    try {
      EXPECT_TRUE(SameFeatures(ReadFeatureFile(file_).features, written.features)) << at;
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, whole.size() / 2);
}

TEST_F(FeatureFileTest, NamesTheFileThatItCannotRead) {
  const auto read = [&] { ReadFeatureFile(file_); };
  EXPECT_TRUE(Fails(read, Reason::kInvalidKeypoints, "a.npz: No such file"));
  std::ofstream(file_) << "<html>";
  EXPECT_TRUE(Fails(read, Reason::kInvalidKeypoints, "a.npz: it is truncated or is no .npz"));
  WriteKeypointsWithOctave(0);
  EXPECT_TRUE(Fails(read, Reason::kInvalidKeypoints, "no array named `format_version`"));
}

TEST_F(FeatureFileTest, OctavesComeWithTheOptionsThatDetectedThem) {
  const Result written = RandomResult(5, kSift, false);
  WriteFeatureFile(file_, written);
  const v1::SuppliedKeypoints own = ReadKeypoints(file_);
  EXPECT_THAT(own.octaves(), IsEmpty());
  EXPECT_EQ(own.detected_octaves().octaves().size(), written.features.octaves.size_bytes());
  EXPECT_EQ(own.detected_octaves().options().DebugString(), written.header.options().DebugString());

  WriteKeypointsWithOctave(0x8002FF);
  const v1::DetectedOctaves foreign = ReadKeypoints(file_).detected_octaves();
  EXPECT_EQ(foreign.octaves(), std::string("\xFF\x02\x80\0", 4));
  EXPECT_FALSE(foreign.has_options());
}

}  // namespace
}  // namespace fovea::client
