// Needs 4.1 GiB of disk and as much memory.
#include <sys/mman.h>

#include "fovea/client/feature_file.h"
#include "fovea/client_testing/support.h"

namespace fovea::client {
namespace {

TEST(HugeFeatureFileTest, ReadsBackAnArrayOverFourGibibytes) {
  constexpr size_t kRows = 4100;
  constexpr size_t kRowBytes = size_t{1} << 20;
  constexpr size_t kBytes = kRows * kRowBytes;
  // Pages that are only read take no memory.
  void* pages = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(pages, MAP_FAILED);
  const std::span descriptors(static_cast<std::byte*>(pages), kBytes);
  descriptors.front() = std::byte{1};
  descriptors.back() = std::byte{2};
  Result written = RandomResult(kRows, {}, true);
  written.features.descriptors = descriptors;
  written.features.descriptor_format = {DescriptorType::kUint8, kRowBytes};

  const TempFolder folder;
  WriteFeatureFile(folder / "huge.npz", written);
  EXPECT_TRUE(SameFeatures(ReadFeatureFile(folder / "huge.npz").features, written.features));
  munmap(pages, kBytes);
}

}  // namespace
}  // namespace fovea::client
