#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "fovea/common/keypoint_list.h"
#include "fovea/common/pipeline.h"
#include "fovea/core/features.h"
#include "fovea/core/input.h"

namespace fovea {

// Shares `limit` among groups by weight, and passes on what a group has too few keypoints for.
std::vector<uint32_t> ShareLimit(uint32_t limit, std::span<const double> weights,
                                 std::span<const uint32_t> available);

// Takes a list of keypoints to rows of a result, for every algorithm alike: supplied keypoints, the
// mask, duplicates, one_per_pixel, max_features, the selection and the order. Call its functions in
// the order below.
class Selector {
 public:
  explicit Selector(opencl::Lane& lane);

  // Device memory for each keypoint of a list's capacity, the list included.
  static constexpr size_t kBytesPerKeypoint =
      sizeof(kernels::ListedKeypoint) + 2 * sizeof(uint64_t) + 1;

  // Device memory besides that, for an image of this working size.
  static size_t FixedBytes(Size image, const ExtractOptions& options);

  // Uploads the supplied keypoints, if there are any.
  void Begin(const PipelineJob& job);

  // Puts the supplied keypoints on an empty list.
  void Adopt(KeypointList& list);

  // Decides which keypoints may be returned. The list's counts then say how many. The sort starts
  // while they are on their way, and is shared by a batch.
  void Admit(KeypointList& list, const Pipeline& pipeline);

  // From here on, for one image at a time.
  Selection Select(const KeypointList& list, size_t image, const kernels::ListCounts& counts);

  // Has the selection described, and brings it all to the host. With `in_parts`, a long one is
  // downloaded part by part while the next is described. `frames` is as Pipeline::AffineFrames
  // gives it.
  using Describe = std::function<void(const Selection& part, const opencl::Buffer& descriptors)>;
  Features Collect(const Selection& selection, const Describe& describe,
                   const opencl::Buffer* frames, DescriptorFormat format, bool in_parts);

  static size_t ResultBytes(size_t rows, DescriptorFormat format, bool supplied, bool affine);

 private:
  int RankingOrder() const;
  int RowOrder() const;
  void KeyByDepth(const KeypointList& list, size_t image, uint32_t count);
  void Sort(const KeypointList& list, size_t image, uint32_t count, int passes_done = 0);
  // One pass of the sort. Without a count, it takes all the keys that were admitted.
  void Merge(const KeypointList& list, opencl::Images images, std::optional<uint32_t> count,
             int pass);
  void MergeShares(const KeypointList& list, size_t image, std::span<const uint32_t> available,
                   std::span<const uint32_t> shares);
  // Describes some rows of the selection, and leaves them in `result` column by column.
  void MakePart(const Selection& selection, uint32_t first, uint32_t count,
                const Describe& describe, const opencl::Buffer* frames, DescriptorFormat format,
                opencl::Buffer& result);

  opencl::Lane& lane_;
  opencl::Kernel adopt_;
  opencl::Kernel admit_;
  opencl::Kernel merge_runs_;
  opencl::Kernel claim_cells_;
  opencl::Kernel key_by_depth_;
  opencl::Kernel merge_shares_;
  opencl::Kernel key_again_;
  opencl::Kernel write_rows_;

  opencl::SlicedBuffer none_{lane_};
  opencl::Buffer supplied_rows_{lane_};
  opencl::SlicedBuffer keys_a_{lane_};
  opencl::SlicedBuffer keys_b_{lane_};
  opencl::Buffer cells_{lane_};
  std::array<opencl::Buffer, 3> parts_ = {opencl::Buffer(lane_), opencl::Buffer(lane_),
                                          opencl::Buffer(lane_)};
  opencl::SlicedBuffer* keys_ =
      &keys_a_;  // Each pass writes to the spare, and then they trade places.
  opencl::SlicedBuffer* spare_keys_ = &keys_b_;

  const Batch* batch_ = nullptr;
  const SuppliedKeypoints* supplied_ = nullptr;
  uint32_t max_features_ = 0;  // 0 if it cannot bite.
  SelectionMethod method_ = SelectionMethod::kUsual;
  bool one_per_pixel_ = false;
  std::vector<double> group_weights_;
  bool passes_shares_on_ = true;
};

}  // namespace fovea
