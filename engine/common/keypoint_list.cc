#include "fovea/common/keypoint_list.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "fovea/common/program.h"

namespace fovea {

KeypointList::KeypointList(opencl::Lane& lane)
    : lane_(lane),
      start_band_(CommonProgram(lane), "start_band"),
      host_counts_(
          lane.device().AllocateHost(opencl::Lane::kMostImages * sizeof(kernels::ListCounts))) {}

void KeypointList::Reset(size_t capacity) {
  constexpr size_t kLeast = 4096;
  constexpr size_t kMost = size_t{1} << kernels::kKeyIndexBits;
  if (capacity > kMost) {
    throw Error(Reason::kLimitExceeded,
                fmt::format("there are {} keypoints, and at most {} can be sorted; raise the "
                            "detector's threshold or shrink the image with max_size",
                            capacity, kMost));
  }
  capacity_ = static_cast<uint32_t>(std::max(capacity, kLeast));
  const size_t counts_bytes =
      sizeof(kernels::ListCounts) + capacity_ / kernels::kKeypointsPerChain * sizeof(uint32_t);
  keypoints_.Reserve(capacity_ * sizeof(kernels::ListedKeypoint));
  counts_.Reserve(counts_bytes);
  lane_.Clear(counts_, counts_bytes);
}

void KeypointList::StartBand() { lane_.Launch(start_band_, {1}, counts_); }

void KeypointList::RequestCounts() {
  lane_.StartDownload(counts_, host_counts_.get(), sizeof(kernels::ListCounts));
  requested_ = true;
}

std::vector<kernels::ListCounts> KeypointList::ReadCounts() {
  if (!requested_) RequestCounts();
  requested_ = false;
  lane_.FinishDownloads();
  std::vector<kernels::ListCounts> counts(lane_.images_in_focus());
  std::memcpy(counts.data(), host_counts_.get(), counts.size() * sizeof(kernels::ListCounts));
  return counts;
}

}  // namespace fovea
