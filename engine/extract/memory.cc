#include "fovea/extract/memory.h"

#include <algorithm>
#include <utility>

#include "fovea/common/image_stage.h"
#include "fovea/common/selector.h"
#include "fovea/common/threshold_search.h"
#include "fovea/extract/registry.h"

namespace fovea {
namespace {

// Buffers are rounded up by as much as an eighth, and none is tiny.
constexpr size_t kSmallBuffersBytes = size_t{1} << 20;
size_t Padded(size_t bytes) { return bytes + bytes / 8 + kSmallBuffersBytes; }
size_t Unpadded(size_t bytes) { return (bytes - kSmallBuffersBytes) / 9 * 8; }

struct Need {
  DeviceNeed device;  // With everything but the scale space in its fixed part.
  size_t result_bytes = 0;
  size_t store_bytes = 0;  // Of a DescriptorStore, if one is used.

  size_t whole_bytes() const { return Padded(device.fixed_bytes + device.scale_space_bytes); }
  size_t least_bytes() const { return Padded(device.fixed_bytes + device.least_scale_space_bytes); }
};

// Masked keypoints take room too, so a lowered threshold can fill the list however few are wanted.
size_t ListCapacity(Size image, const ExtractOptions& options) {
  return options.min_features == 0
             ? KeypointList::UsualCapacity(image)
             : image.pixels() / ThresholdsOf(options.algorithm).pixels_a_keypoint;
}

Need NeedOf(const Workload& workload, const ExtractOptions& options, size_t least_listed,
            bool as_found) {
  const Algorithm& algorithm = FindAlgorithm(NameOf(options.algorithm));
  const Size working = WorkingSize(workload.size, options.max_size);
  const Size mask = workload.masked ? workload.size : Size();
  const bool supplied = workload.supplied_keypoints != 0;
  DeviceNeed device = algorithm.device_need(working, mask, options.algorithm);
  if (const auto detector = BorrowedDetector(options.algorithm); detector && !supplied) {
    const DeviceNeed own = device;
    device = FindAlgorithm(NameOf(*detector)).device_need(working, mask, *detector);
    device.fixed_bytes += own.fixed_bytes;
    device.describes_as_found = own.describes_as_found;
  }

  const Size uploaded = Reduction{workload.size, workload.reduction_factor}.reduced();
  device.fixed_bytes +=
      GreyView{nullptr, uploaded, workload.depth}.bytes() + mask.pixels() + workload.decoder_bytes;
  if (working != workload.size || uploaded != workload.size ||
      workload.depth != GreyDepth::kUint8) {
    device.fixed_bytes +=
        GreyView{nullptr, working, algorithm.reads_floats ? workload.depth : GreyDepth::kUint8}
            .bytes();
  }

  const size_t listed = supplied ? workload.supplied_keypoints
                                 : std::max(least_listed, ListCapacity(working, options));
  const size_t rows =
      options.max_features == 0 ? listed : std::min<size_t>(listed, options.max_features);
  const size_t part_rows = algorithm.describes_in_parts || as_found
                               ? std::min<size_t>(rows, opencl::Tuning().part_rows)
                               : rows;
  const size_t row_bytes =
      Selector::ResultBytes(1, FormatOf(options), supplied, device.affine_frames);
  device.fixed_bytes +=
      listed * (Selector::kBytesPerKeypoint + (supplied ? 0 : device.bytes_a_candidate)) +
      Selector::FixedBytes(working, options) + part_rows * (row_bytes + device.bytes_a_row) +
      workload.supplied_keypoints * (sizeof(Keypoint) + 2 * sizeof(int32_t));
  const size_t store_bytes =
      as_found ? (listed + part_rows) * FormatOf(options).bytes() + part_rows * sizeof(uint64_t)
               : 0;
  device.fixed_bytes += store_bytes;
  return {device, rows * row_bytes, store_bytes};
}

// Describing as found is quicker for an image that outgrows the cache or whose bands would be built
// twice, unless many keypoints will be dropped.
Need BestNeed(const Workload& workload, const ExtractOptions& options, size_t least_listed,
              size_t device_limit_bytes, const opencl::Tuning& tuning) {
  const Need sorted = NeedOf(workload, options, least_listed, false);
  const size_t pixels = WorkingSize(workload.size, options.max_size).pixels();
  const bool gains = std::cmp_greater(pixels, tuning.as_found_pixels) ||
                     (!FindAlgorithm(NameOf(options.algorithm)).describes_in_parts &&
                      sorted.whole_bytes() > device_limit_bytes);
  if (!gains || !sorted.device.describes_as_found || options.max_features != 0 ||
      options.detect_only || workload.masked || workload.supplied_keypoints != 0) {
    return sorted;
  }
  const Need as_found = NeedOf(workload, options, least_listed, true);
  return as_found.least_bytes() <= device_limit_bytes ? as_found : sorted;
}

}  // namespace

MemoryEstimate EstimateMemory(const Workload& workload, const ExtractOptions& options,
                              size_t device_limit_bytes) {
  const Need need = BestNeed(workload, options, 0, device_limit_bytes, opencl::Tuning());
  return {std::clamp(device_limit_bytes, need.least_bytes(), need.whole_bytes()),
          need.result_bytes};
}

MemoryPlan PlanMemory(const Workload& workload, const ExtractOptions& options, size_t least_listed,
                      size_t device_limit_bytes, const opencl::Lane& lane) {
  const size_t largest_bytes = lane.device().info().max_allocation_bytes;
  Need need = BestNeed(workload, options, least_listed, device_limit_bytes, lane.tuning());
  if (need.store_bytes > largest_bytes) need = NeedOf(workload, options, least_listed, false);
  MemoryPlan plan = {largest_bytes, need.store_bytes != 0};
  if (device_limit_bytes >= need.whole_bytes()) return plan;
  const size_t total = Unpadded(std::max(device_limit_bytes, need.least_bytes()));
  const size_t left = total - std::min(total, need.device.fixed_bytes);
  plan.scale_space_bytes =
      std::min(std::max(left, need.device.least_scale_space_bytes), largest_bytes);
  return plan;
}

}  // namespace fovea
