#include "fovea/common/descriptor_store.h"

#include <algorithm>

#include "fovea/common/program.h"

namespace fovea {

DescriptorStore::DescriptorStore(opencl::Lane& lane)
    : lane_(lane),
      key_in_order_(CommonProgram(lane), "key_in_order"),
      fetch_(CommonProgram(lane), "fetch_descriptors") {}

void DescriptorStore::Reset(size_t row_bytes) {
  row_bytes_ = row_bytes;
  count_ = 0;
}

void DescriptorStore::Extend(const KeypointList& list, uint32_t end, uint32_t most,
                             Pipeline& pipeline) {
  const auto part_rows = std::min<uint32_t>(most, lane_.tuning().part_rows);
  keys_.Reserve(part_rows * sizeof(uint64_t));
  part_.Reserve(part_rows * row_bytes_);
  rows_.Reserve(most * row_bytes_);
  const size_t image = list.images().first;
  while (count_ < end) {
    const uint32_t count = std::min(end - count_, part_rows);
    lane_.Launch(key_in_order_, lane_.Items(count), count_, count, keys_);
    pipeline.DescribeFound({image, list.keypoints()[image], keys_, count}, part_);
    lane_.Copy(part_, 0, rows_, count * row_bytes_, count_ * row_bytes_);
    count_ += count;
  }
}

void DescriptorStore::Fetch(const Selection& selection, const opencl::Buffer& descriptors) {
  const auto vectors = static_cast<uint32_t>(row_bytes_ / sizeof(cl_uint4));
  lane_.Launch(fetch_,
               lane_.Items(size_t{vectors} * selection.count, 2 * row_bytes_ * selection.count),
               rows_, selection.keys, selection.count, vectors, descriptors);
}

}  // namespace fovea
