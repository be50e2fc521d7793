#include "fovea/common/keypoint_list.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "fovea/common/program.h"

namespace fovea {

KeypointList::KeypointList(opencl::Lane& lane)
    : lane_(lane),
      start_band_(CommonProgram(lane), "start_band"),
      host_counts_(lane.device().AllocateHost(opencl::kMostImages * sizeof(kernels::ListCounts))) {}

void KeypointList::Reset(opencl::Images images, size_t capacity) {
  constexpr size_t kLeast = 4096;
  constexpr size_t kMost = size_t{1} << kernels::kKeyIndexBits;
  if (capacity > kMost) {
    throw Error(Reason::kLimitExceeded,
                fmt::format("there are {} keypoints, and at most {} can be sorted; raise the "
                            "detector's threshold or shrink the image with max_size",
                            capacity, kMost));
  }
  images_ = images;
  capacity_ = static_cast<uint32_t>(std::max(capacity, kLeast));
  const size_t counts_bytes =
      sizeof(kernels::ListCounts) + capacity_ / kernels::kKeypointsPerChain * sizeof(uint32_t);
  keypoints_.Reserve(images, capacity_ * sizeof(kernels::ListedKeypoint));
  counts_.Reserve(images, counts_bytes);
  lane_.Clear(images, counts_, counts_bytes);
}

void KeypointList::StartBand() { lane_.LaunchOn(images_, start_band_, {1}, counts_); }

void KeypointList::RequestCounts() {
  lane_.StartDownload(images_, counts_, host_counts_.get(), sizeof(kernels::ListCounts));
  requested_ = true;
}

std::vector<kernels::ListCounts> KeypointList::ReadCounts() {
  if (!requested_) RequestCounts();
  requested_ = false;
  lane_.FinishDownloads();
  std::vector<kernels::ListCounts> counts(images_.count);
  std::memcpy(counts.data(), host_counts_.get(), counts.size() * sizeof(kernels::ListCounts));
  return counts;
}

}  // namespace fovea
